import numpy as np
import pytest

from simlearn.cases.kinds import Number
from simlearn.plots.axes import curve_axis


def ratio_axis(ratios, similarities):
    """The same on both sides of equality."""
    side = np.log(ratios)
    curve = Number(name="price", scale="log", points=(*-side[::-1], 0, *side))
    return curve_axis(curve, np.array([*similarities[::-1], 1, *similarities]))


@pytest.mark.parametrize("similarities", [[0.4, 0.3, 0.2, 0], [0.9, 0.8, 0.6, 0]])
def test_remote_ratios_leave_the_width_to_the_curve(similarities):
    axis = ratio_axis([2, 4, 10, 100], similarities)
    assert axis.x[-2] - axis.x[1] > 0.75 and len(axis.squeezed) == 2


def test_a_straight_line_to_a_remote_ratio_stays_to_scale():
    assert not ratio_axis([400], [0]).squeezed
