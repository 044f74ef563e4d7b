"""Compiles a graph once, and runs it at two sizes. It needs only `pip install`."""

import numpy as np

import kiln

GRAPH = """
graph attention(scores: float32[batch,length,length]) {
  return Softmax(Mul(scores, 0.125), axis=-1) as probabilities
}
"""

client = kiln.Client()  # $KILN_SERVER, or else an embedded server
program = client.compile(GRAPH)  # or a file's path, or an onnx.ModelProto
print([(kernel.name, kernel.cache) for kernel in program.kernels])

loaded = program.load()  # in this process; remote=True runs on the server's executor
for length in 16, 100:
    outputs = loaded.run({"scores": np.ones((2, length, length), np.float32)})
    print(outputs["probabilities"].shape, outputs["probabilities"][0, 0, 0])
