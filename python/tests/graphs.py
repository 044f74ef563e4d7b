"""Graphs that several test files use."""

SCALE = "graph scale(x: float32[rows,columns]) { return Mul(x, 2) as y, Add(x, 1) as z }"
STEP = """
graph step(w: float32[n,m], gradient: float32[n,m], rate: float32) {
  update w = Sub(w, Mul(gradient, rate))
  return ReduceSum(w) as before
}
"""
