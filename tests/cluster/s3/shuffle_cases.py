"""How many requests a shuffle takes, with --work in a bucket."""

import base64
import random
import re

from scene import Scene

SIZE = 8_000_000


class Shuffle(Scene):
    def sort(self, *options):
        """Returns the number of tasks in each phase, and the size of each read of a run."""
        text = base64.b64encode(random.Random(1).randbytes(SIZE // 100 * 99 // 4 * 3))
        lines = [text[at : at + 99] + b"\n" for at in range(0, len(text), 99)]
        (self.folder / "in").write_bytes(b"".join(lines))
        sizes = []

        def watch(request):
            answer = self.minio.send(request)
            if request.kind == "get" and ".object" in request.key:
                sizes.append(len(answer.body))
            return answer

        self.proxy.meddle = watch
        nodes = "--launcher=env", "--nodes=2", "--workers=2", "--memory=1G"
        output = self.quern("sort", "in", f"--work={self.s3}/w", "--stats=stats", *nodes, *options)
        self.assert_same(output, b"".join(sorted(lines)))
        counts = re.findall(r'"(\w+)_tasks": (\d+)', (self.folder / "stats").read_text())
        return {phase: int(count) for phase, count in counts}, sizes

    def test_a_task_fetches_its_share_of_a_run_in_one_read(self):
        tasks, sizes = self.sort("--split-size=2M")
        self.assertGreater(tasks["reduce"], 1)
        # The master fetches each task's results with one more. A backup reads them all again.
        reads = (tasks["map"] + 1) * tasks["reduce"]
        self.assertIn(len(sizes), range(reads, reads * 3 // 2))
        self.assertLess(sum(sizes) - SIZE, SIZE * 1.2 * len(sizes) / reads)
