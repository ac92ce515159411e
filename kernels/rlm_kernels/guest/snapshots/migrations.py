"""Rebuilds values as the snapshots of earlier releases store them."""

from typing import Any

from rlm_kernels.guest.snapshots.array_views import build_window


def build_view(base: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    """Rebuilds a view of an array as snapshots of format 1 store it."""
    return build_window(base, shape, dtype, offset, strides, True)
