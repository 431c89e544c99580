"""Runs Vowpal Wabbit or xLearn for `benchmarks.linear_speed`, in an environment that has them and not clickrank.

Arguments: the peer, the folder with its files, and its threads. Leaves `scores.txt` and `seconds.txt` there.
"""

import sys
import time
from pathlib import Path

EPOCHS = 3


def vowpal_wabbit(folder, threads):
    """It always parses on one thread and learns on another."""
    from vowpalwabbit import Workspace

    rule = "--ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 1 --l2 1 -b 22 --loss_function logistic"
    began = time.perf_counter()
    learner = Workspace(f"{rule} --quiet -d {folder}/train.vw -f {folder}/vw.model")
    learner.finish()
    seconds = time.perf_counter() - began
    Workspace(f"--quiet -t -i {folder}/vw.model -d {folder}/test.vw -p {folder}/scores.txt").finish()
    return seconds


def x_learn(folder, threads):
    import xlearn

    model = xlearn.create_ffm()
    model.setTrain(f"{folder}/train.ffm")
    model.setQuiet()
    settings = {"task": "binary", "lr": 0.2, "lambda": 2e-5, "k": 4, "epoch": EPOCHS, "nthread": threads}
    began = time.perf_counter()
    model.fit(settings, f"{folder}/ffm.model")
    seconds = time.perf_counter() - began
    model.setTest(f"{folder}/test.ffm")
    model.predict(f"{folder}/ffm.model", f"{folder}/scores.txt")
    return seconds


if __name__ == "__main__":
    peer, folder, threads = sys.argv[1:]
    seconds = {"vw": vowpal_wabbit, "xlearn": x_learn}[peer](folder, int(threads))
    Path(folder, "seconds.txt").write_text(str(seconds))
