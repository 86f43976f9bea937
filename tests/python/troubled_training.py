"""Runs the training loop in loop.py with things going wrong. Each run is a fork, so torch is imported once."""
import itertools
import multiprocessing
import os
import runpy
import shutil
import signal
import sys
from pathlib import Path

import torch

import sftools


def train(victim, fatal_call):
    os.setsid()
    sys.stderr = open("errors", "w")
    torch.manual_seed(0)
    if victim:
        calls, original = itertools.count(1), getattr(*victim)

        def dying(*arguments):
            if next(calls) == fatal_call:
                os.killpg(0, signal.SIGKILL)
            return original(*arguments)

        setattr(*victim, dying)
    runpy.run_path("../loop.py", run_name="__main__")


def status_of(victim=None, fatal_call=0):
    process = multiprocessing.get_context("fork").Process(target=train, args=(victim, fatal_call))
    process.start()
    process.join()
    return process.exitcode


def weights(directory):
    return torch.load(f"../{directory}/checkpoint.pt")["model"]["weight"].tolist()


for directory in "calm", "troubled":
    os.mkdir(directory)
os.chdir("calm")
assert status_of() == 0

os.chdir("../troubled")
assert status_of((sftools.Writer, "write"), 500) == -signal.SIGKILL
assert status_of((os, "replace"), 14) == -signal.SIGKILL
checkpoint = Path("checkpoint.pt").read_bytes()

os.rename("digits.sf.data", "kept")
assert status_of() == 1
assert "digits.sf.data" in Path("errors").read_text()

shutil.copytree("kept", "digits.sf.data")
for aggregate in Path("digits.sf.data").rglob("*.sfa"):
    os.truncate(aggregate, 50)
assert status_of() == 1
assert "DamageError" in Path("errors").read_text()
assert Path("checkpoint.pt").read_bytes() == checkpoint

shutil.copytree("kept", "digits.sf.data", dirs_exist_ok=True)
assert status_of() == 0
assert weights("troubled") == weights("calm")
