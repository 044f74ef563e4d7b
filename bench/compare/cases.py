"""The cases of a whole run: a spread over workloads, sizes, types and machines."""

from typing import NamedTuple

from bench.compare.tracing import Trace
from bench.compare.workloads import HELD_OUT, WORKLOADS

# Several times a typical last-level cache.
LARGE_BYTES = 96 << 20


class Case(NamedTuple):
    workload: str
    rows: int
    columns: int
    dtype: str = "float32"
    # Which sizes Kiln learns only at launch. The peers always know them.
    symbols: tuple[str, ...] = ()
    one_thread: bool = False
    avx2: bool = False
    # A factor on the first result.
    scale: float = 1

    def __str__(self) -> str:
        notes = {
            self.dtype: self.dtype != "float32",
            "symbolic" if self.symbols == BOTH else "symbolic rows": bool(self.symbols),
            "1 thread": self.one_thread,
            "AVX2": self.avx2,
        }
        size = f"{self.workload} {self.rows}x{self.columns}"
        return ", ".join([size, *(note for note, applies in notes.items() if applies)])

    @property
    def is_held_out(self) -> bool:
        return WORKLOADS[self.workload] in HELD_OUT

    @property
    def is_large(self) -> bool:
        return self.trace().bytes_moved() >= LARGE_BYTES

    def trace(self) -> Trace:
        trace = Trace(self.dtype, {getattr(self, name): name for name in self.symbols})
        first, *others = WORKLOADS[self.workload](trace, self.rows, self.columns)
        trace.finish([first if self.scale == 1 else first * self.scale, *others])
        return trace

    def varied(self, steps: int) -> "Case":
        """A like case that is new to any cache."""
        if self.symbols:
            return self._replace(scale=1 + steps / (self.rows + self.columns))
        if self.rows < 64:
            return self._replace(columns=self.columns + 64 * steps)
        return self._replace(rows=self.rows + 16 * steps)


ROWS = ("rows",)
BOTH = ("rows", "columns")

CASES = (
    Case("bias_gelu", 64, 768),
    Case("bias_gelu", 512, 3072, "bfloat16", ROWS),
    Case("bias_gelu", 1024, 1024, avx2=True),
    Case("residual_layernorm", 1024, 1024),
    Case("residual_layernorm", 197, 384, "float16", one_thread=True),
    Case("residual_layernorm", 4099, 4001),
    Case("rmsnorm", 64, 768, symbols=BOTH),
    Case("rmsnorm", 8192, 64, "bfloat16"),
    Case("rmsnorm", 4096, 4096),
    Case("masked_softmax", 1024, 1024),
    Case("masked_softmax", 6144, 49, symbols=BOTH),
    Case("masked_softmax", 1536, 128, avx2=True),
    Case("swiglu", 333, 1001, one_thread=True),
    Case("swiglu", 2048, 11008, "bfloat16"),
    Case("adamw", 1024, 1024),
    Case("adamw", 2048, 4096, "bfloat16"),
    Case("layernorm_grad", 64, 768),
    Case("layernorm_grad", 1000, 1024, "bfloat16", BOTH),
    Case("cross_entropy", 8192, 10),
    Case("cross_entropy", 384, 50257),
    Case("gelu_grad", 512, 1024, "float16"),
    Case("gelu_grad", 127, 1023, avx2=True),
    Case("softmax_grad", 4096, 32, one_thread=True),
    Case("log_softmax", 4, 262144),
    Case("batchnorm_relu", 12544, 64),
    Case("batchnorm_relu", 1568, 512, "bfloat16", ROWS, one_thread=True),
    Case("bias_relu_grad", 4096, 3072),
    Case("transposed_add", 1000, 777),
    Case("transposed_add", 4096, 3072),
    Case("gradient_norm", 1024, 1000, "float16"),
    Case("sgd_momentum", 255, 513, symbols=BOTH),
    Case("rmsnorm_grad", 512, 1024, "bfloat16"),
    Case("rmsnorm_grad", 4096, 2560, symbols=ROWS),
    Case("swiglu_grad", 128, 1408, "float16"),
    Case("swiglu_grad", 257, 999, avx2=True),
    Case("batchnorm_grad", 6272, 96),
    Case("batchnorm_grad", 392, 1024, "float16", one_thread=True),
    Case("rmsprop", 768, 768),
    Case("rmsprop", 3001, 3001),
    Case("mish", 100, 1000, symbols=BOTH),
    Case("mish", 1024, 512, "bfloat16", one_thread=True),
    Case("binary_cross_entropy", 16384, 7),
    Case("binary_cross_entropy", 8, 100003, avx2=True),
    Case("softcap_softmax", 2048, 77, "bfloat16"),
    Case("softcap_softmax", 512, 2048, symbols=BOTH),
    Case("transposed_cosine", 600, 500),
)
