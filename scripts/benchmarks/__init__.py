"""The benchmark behind docs/background/performance.md. Run it with scripts/benchmark."""
