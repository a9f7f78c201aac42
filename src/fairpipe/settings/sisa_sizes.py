"""How SISA's settings become sizes. The planner and the tables need these too, so no torch."""

from math import ceil


def mask_count(attributes: int, share: float) -> int:
    """How many masks a step draws. The paper counts the non-empty ones, and rounds up."""
    # With a single mask, c' would always equal c, and L_DF would never push blocks apart.
    return max(ceil(round(share * (2**attributes - 1), 6)), 2)


def split_width(width: int, block: int | None, attributes: int) -> tuple[int, int]:
    """Of z_g, and of each attribute's block of z_f. By default the blocks share half of z."""
    block = block or max(width // (2 * attributes), 1)
    return width - attributes * block, block
