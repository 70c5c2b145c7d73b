"""The shell for boto3, which sends with urllib3 and so has no transport to wrap.

- `hooks.py` listens to a client, and decides which of its requests are ours.
- `sending.py` signs such a request again, and sends it.
- `body.py` has the body that botocore reads, and finds it again under what boto3 returns.
"""
