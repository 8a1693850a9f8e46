"""What attention reads of a row, in training."""

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.capacity import SPARSE, Capacity
from tabsra.model.encoding import Encoding
from tabsra.model.layers import add_constants
from tabsra.model.sample import Cells
from tabsra.model.units import Units


class Context(nn.Module):
    """Computes the `Units` of located rows."""

    home: Tensor
    unit: Tensor
    value: Tensor
    rise: Tensor
    ramp_source: Tensor
    ramp_shape: Tensor

    def __init__(self, encoding: Encoding, capacity: Capacity = SPARSE) -> None:
        super().__init__()
        units = Units(encoding, capacity)
        self.n_units, self.owner, self.scales = units.count, units.owner, units.scales
        # A spare unit takes what is not read.
        add_constants(self, home=units.home, unit=np.where(units.is_read, units.home, units.count))
        add_constants(self, value=units.value[None], rise=units.rise[None])
        add_constants(self, ramp_source=units.ramp_source, ramp_shape=units.ramp_shape[..., None])
        self.width = self.n_units + len(self.ramp_source)

    def units(self, cells: Cells) -> Tensor:
        """Return the scales and indicators: (units, rows)."""
        units = cells.amount.new_zeros(self.n_units + 1, cells.slot.shape[1])
        units.scatter_(0, self.unit.take(cells.slot), cells.read(self.value, self.rise)[0])
        return units[:-1]

    def forward(self, cells: Cells) -> Tensor:
        """Return the scales and indicators, then the ramps: (width, rows)."""
        units = self.units(cells)
        low, high, centre, slope = self.ramp_shape
        ramps = units.index_select(0, self.ramp_source).clamp_(low, high).sub_(centre).mul_(slope)
        return torch.cat([units, ramps])
