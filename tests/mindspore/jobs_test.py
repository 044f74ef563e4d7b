"""Real MindSpore jobs under `kiln mindspore`, judged against fusion off and never against AKG."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = [sys.executable, "-B", str(ROOT / "tests/mindspore/script.py")]
KILN = ["kiln", "mindspore", "--verbose", "--"]
slow = unittest.skipUnless("KILN_FULL" in os.environ, "needs --full")


def new_folder(clean_up):
    folder = tempfile.TemporaryDirectory(prefix="a job's ")
    clean_up(folder.cleanup)
    return Path(folder.name)


def environment(home, **variables):
    own = {"PATH": os.environ["PATH"], "HOME": str(home), "GLOG_v": "3"}
    own["PYTHONPATH"] = f"{ROOT}:{ROOT}/tests/mindir"
    return {**own, "PYTHONDONTWRITEBYTECODE": "1", **variables}


class Job:
    def __init__(self, clean_up, prefix, folder=None, **variables):
        self.folder = folder or new_folder(clean_up)
        self.log = self.folder / "log"
        with self.log.open("w") as log:
            self.process = Popen(
                prefix + SCRIPT,
                cwd=self.folder,
                env=environment(self.folder, **variables),
                stdin=PIPE,
                stdout=PIPE,
                stderr=log,
                text=True,
            )
        clean_up(self.process.communicate)

    def ask(self, case, **keywords):
        print(json.dumps([case, keywords]), file=self.process.stdin, flush=True)

    def answer(self):
        for line in self.process.stdout:
            if line.startswith("result "):
                return json.loads(line.split(" ", 1)[1])
        raise AssertionError(self.log.read_text())

    def run(self, case, **keywords):
        self.ask(case, **keywords)
        return self.answer()

    def counts(self):
        """Compiles and hits, for each batch."""
        found = re.findall(r"compiles: (\d+), hits: (\d+)", self.log.read_text())
        return [(int(compiles), int(hits)) for compiles, hits in found]

    def ops(self):
        """Of each kernel that got a library."""
        libraries = self.folder.glob("**/kiln-cpu*/akg_kernel_meta/*.so")
        infos = [json.loads(path.with_suffix(".info").read_text()) for path in libraries]
        return [[op["name"] for op in info["op_desc"]] for info in infos]


class JobsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.unfused = Job(cls.addClassCleanup, [])

    def serve(self):
        cache = new_folder(self.addCleanup)
        command = ["kiln", "serve", "--listen=127.0.0.1:0", f"--cache-dir={cache}"]
        server = Popen(command, stdout=PIPE, stderr=DEVNULL, text=True)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        return server, server.stdout.readline().split()[-1]

    def check(self, job, case, tolerance=1e-4, **keywords):
        with self.subTest(case=case, **keywords):
            job.ask(case, **keywords)
            expected = self.unfused.run(case, **keywords)
            for got, want in zip(job.answer(), expected):
                np.testing.assert_allclose(got, want, atol=tolerance, rtol=tolerance / 10)

    def test_trains_and_outlives_its_server(self):
        server, address = self.serve()
        job = Job(self.addCleanup, KILN, KILN_SERVER=address, KILN_CONNECT_TIMEOUT="1s")
        self.check(job, "train", model="transformer")
        self.assertGreater(job.counts()[0][0], 10, "one batch holds many kernels")
        self.assertTrue(any(ops.count("ReduceSum") > 1 for ops in job.ops()), "whole clusters")
        self.assertNotIn("kiln: warning", job.log.read_text())

        server.kill()
        self.check(job, "train", model="conv_net")
        for case in ("assignment", "transposed_twice", "unknown_sizes"):
            self.check(job, case)
        self.assertGreater(len(job.counts()), 3)
        self.assertEqual(job.log.read_text().count("kiln: warning"), 1)

    def test_heeds_the_flags_and_folder_that_the_script_sets(self):
        job = Job(self.addCleanup, KILN)
        job.run("set_context", graph_kernel_flags="--enable_cluster_ops=MatMul")
        job.run("set_context", compile_cache_path="chosen")
        self.check(job, "product")
        self.assertTrue(any("MatMul" in ops for ops in job.ops()))
        self.assertTrue(list(job.folder.glob("chosen/kiln-cpu*/akg_kernel_meta/*.so")))

        built = len(job.ops())
        job.run("set_variable", name="MS_DEV_GRAPH_KERNEL_FLAGS", value="--opt_level=0")
        self.check(job, "scaled", factor=1.5)
        self.assertEqual(len(job.ops()), built)

    @slow
    def test_later_jobs_compile_nothing(self):
        _, address = self.serve()
        first, second = (Job(self.addCleanup, KILN, KILN_SERVER=address) for _ in range(2))
        for job in (first, second):
            self.check(job, "scaled", factor=2.5)
        self.assertEqual((first.counts(), second.counts()), ([(1, 0)], [(0, 1)]))

        again = Job(self.addCleanup, KILN, second.folder, KILN_SERVER=address)
        self.check(again, "scaled", factor=2.5)
        self.assertEqual(again.counts(), [])

    @slow
    def test_trains_for_longer_with_other_flags(self):
        products = {"MS_DEV_GRAPH_KERNEL_FLAGS": "--enable_cluster_ops=MatMul,BatchMatMul"}
        for variables in ({}, products, {"KILN_MINDSPORE_SPLIT": "1"}):
            job = Job(self.addCleanup, KILN, **variables)
            for model in ("transformer", "conv_net"):
                self.check(job, "train", model=model, layers=2, steps=20)

    @slow
    def test_runs_many_layers_losses_and_optimisers(self):
        job = Job(self.addCleanup, KILN)
        for name in self.unfused.run("network_names"):
            # Fused float16 arithmetic rounds less often.
            tolerance = 1e-2 if name in ("half", "mixed-types") else 1e-4
            self.check(job, "network", tolerance, name=name)

    @slow
    def test_two_ranks_of_msrun_share_one_folder(self):
        _, address = self.serve()
        folder = new_folder(self.addCleanup)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        msrun = ["msrun", "--worker_num=2", "--local_worker_num=2", f"--master_port={port}"]
        msrun += ["--master_addr=127.0.0.1", "--join=True", "--log_dir=logs"]
        cases = [["join_cluster", {}], ["train", {"model": "transformer"}]]
        subprocess.run(
            [*KILN, *msrun, SCRIPT[-1], *map(json.dumps, cases)],
            cwd=folder,
            env=environment(folder, KILN_SERVER=address),
            stdout=DEVNULL,
            check=True,
        )
        expected = self.unfused.run("train", model="transformer")
        logs = [(folder / f"logs/worker_{rank}.log").read_text() for rank in range(2)]
        for log in logs:
            losses = json.loads(re.findall(r"^result (.*)", log, re.MULTILINE)[-1])
            np.testing.assert_allclose(losses, expected, atol=1e-4, rtol=0)
        built = sum(map(int, re.findall(r"kiln: kernels: (\d+)", "".join(logs))))
        self.assertEqual(built, len(list(folder.glob("kiln-cpu*/akg_kernel_meta/*.so"))))
        self.assertGreater(built, 10)


if __name__ == "__main__":
    unittest.main()
