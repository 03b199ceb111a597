"""Tokenises a file's lines in batches. The arguments are tokenizer.json, the file and threads."""

import json
import os
import sys
import time
from itertools import batched

from tokenizers import Tokenizer

vocabulary, path, threads = sys.argv[1:]
os.environ["RAYON_NUM_THREADS"] = threads
tokenizer = Tokenizer.from_file(vocabulary)
tokens = 0
begun = time.perf_counter()
with open(path) as text:
    for lines in batched((line.rstrip("\n") for line in text), 4096, strict=False):
        tokens += sum(map(len, tokenizer.encode_batch_fast(list(lines), add_special_tokens=False)))
print(json.dumps({"seconds": time.perf_counter() - begun, "tokens": tokens}))
