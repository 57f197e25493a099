"""The layout of the weed network's cells, which its training and its engine share."""

CELL_PX = 8
WINDOW_PX = 16  # the close pass sees a cell and four pixels around it
QUARTERS = 4  # a plant's kind is given for each quarter of a cell
GATES = 2  # logits: the cell holds some plant; it holds some soil
HINTS = 16  # numbers that the coarse pass hands to the close one
HINT_GAIN, HINT_ZERO = 16, 128  # they travel as bytes, beside the pixels
