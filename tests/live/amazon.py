"""A Bedrock client with made-up credentials, so that boto3 looks for no real ones."""

import os

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none"}
os.environ |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": os.devnull}


def bedrock(url):
    import boto3

    return boto3.client("bedrock-runtime", endpoint_url=url)


def converse_text(event):
    return event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")
