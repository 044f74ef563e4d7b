"""Kiln's version, for the command and the image. The chart's test holds the chart to it."""

VERSION = "0.1.0"
