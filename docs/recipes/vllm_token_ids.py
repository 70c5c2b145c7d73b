import json
from pathlib import Path

from openai import OpenAI

import wholestream


def vocabulary(tokenizer: dict) -> dict[int, bytes]:
    """For a byte-level BPE, whose vocabulary spells each byte as one character."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    byte_of = {chr(b): b for b in plain} | {chr(256 + n): b for n, b in enumerate(others)}
    added = {token["id"]: token["content"].encode() for token in tokenizer["added_tokens"]}
    spelled = {n: token for token, n in tokenizer["model"]["vocab"].items() if n not in added}
    return added | {n: bytes(byte_of[c] for c in token) for n, token in spelled.items()}


if __name__ == "__main__":
    tokens = vocabulary(json.loads(Path("tokenizer.json").read_bytes()))  # the model's own
    with wholestream.wrap(OpenAI(), token_bytes=tokens.__getitem__) as client:
        stream = client.chat.completions.create(
            model="my-model",
            messages=[{"role": "user", "content": "Say hello in Korean."}],
            stream=True,
            extra_body={"return_token_ids": True},
        )
        print(wholestream.deltas(stream).collect().text)
