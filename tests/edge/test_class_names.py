import pytest

from edge.class_names import class_index, roles_of
from edge.errors import InputError


def test_a_name_is_found_however_it_is_spelt_and_an_exact_spelling_first():
    assert class_index(" Sugar_Beet", ["soil", "sugar beet"]) == class_index("Weed", ["weed", "Weed"]) == 1


@pytest.mark.parametrize(
    ("classes", "crop", "roles"),
    [
        ("soil potato weed", None, ("potato", ("weed",))),
        ("soil Potatoes weed stone", None, ("Potatoes", ("weed",))),
        ("soil soybean grass broadleaf", None, ("soybean", ("grass", "broadleaf"))),
        ("soil non-weed weed", None, ("non-weed", ("weed",))),
        ("background leaf lesion", None, (None, ())),
        ("soil weed", None, (None, ("weed",))),
        ("soil quinoa thistle pigweed", "Quinoa", ("quinoa", ("thistle", "pigweed"))),
        ("soil quinoa weed stone", "quinoa", ("quinoa", ("weed",))),
        ("soil thistle pigweed", "fallow", (None, ("thistle", "pigweed"))),
    ],
)
def test_roles_follow_from_names_that_leave_no_doubt(classes, crop, roles):
    assert roles_of(classes.split(), crop) == roles


@pytest.mark.parametrize(
    "classes", ["soil thistle pigweed", "soil quinoa weed", "soil grass weed", "soil maize soybean weed"]
)
def test_where_names_leave_a_doubt_the_crop_is_asked_for(classes):
    with pytest.raises(InputError, match="Name it with --crop"):
        roles_of(classes.split(), None)
