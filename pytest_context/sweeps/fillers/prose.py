"""Uneventful prose, with no name, number, date, place or colour that a task could ask about.

Recordings hold this text. Changing a word, or the order of the draws, makes them all stale.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

_Item = TypeVar("_Item")


class Dice:
    """Seeded choices, made with `random()` alone: Python may change its other methods."""

    def __init__(self, purpose: str, seed: int) -> None:
        self._random = Random(f"{purpose}:{seed}").random

    def pick(self, items: Sequence[_Item]) -> _Item:
        return items[int(self._random() * len(items))]

    def deal(self, items: Sequence[_Item], number: int) -> list[_Item]:
        """`number` different items."""
        left = list(items)
        return [left.pop(int(self._random() * len(left))) for _ in range(number)]


@dataclass(frozen=True, slots=True)
class Scene:
    name: str
    things: list[str]
    spots: list[str]
    chores: list[str]


def _split(phrases: str) -> list[str]:
    return phrases.split(", ")


def _scene(name: str, things: str, spots: str, chores: str) -> Scene:
    return Scene(name, _split(things), _split(spots), _split(chores))


SCENES = [
    _scene(
        "kitchen",
        "kettle, ladle, colander, teapot, saucepan, whisk, mixing bowl, rolling pin",
        "beside the sink, on the draining rack, under the counter, next to the stove",
        "rinsing the cups, drying the spoons, wiping the counter, sifting the flour",
    ),
    _scene(
        "garden",
        "rake, trowel, watering can, wheelbarrow, flowerpot, hose, trellis, sieve",
        "against the fence, behind the hedge, at the edge of the lawn, near the compost",
        "pulling the weeds, raking the leaves, trimming the hedge, loosening the soil",
    ),
    _scene(
        "workshop",
        "mallet, chisel, clamp, oilcan, sanding block, hand drill, toolbox, sawhorse",
        "under the bench, on the pegboard, beside the vice, among the offcuts",
        "sweeping the shavings, sorting the nails, oiling the hinges, sanding the edges",
    ),
    _scene(
        "laundry",
        "basket, peg bag, ironing board, towel, clothes horse, pillowcase, apron, washtub",
        "behind the door, above the basin, on the airing rail, beside the mangle",
        "folding the sheets, pairing the socks, shaking out the towels, pressing the collars",
    ),
    _scene(
        "hallway",
        "umbrella, doormat, coat stand, scarf, shoehorn, mirror, raincoat, boot tray",
        "at the foot of the stairs, just inside the porch, below the hooks, along the wall",
        "brushing the coats, beating the mat, lining up the shoes, polishing the banister",
    ),
    _scene(
        "attic",
        "trunk, lampshade, hatbox, picture frame, rolled rug, birdcage, quilt, footstool",
        "under the rafters, near the hatch, below the skylight, behind the chimney",
        "stacking the boxes, airing the blankets, clearing the cobwebs, dusting the beams",
    ),
    _scene(
        "pantry",
        "bread bin, jam jar, biscuit tin, scoop, funnel, sack of oats, butter dish, crock",
        "on the upper shelf, behind the jars, in the cool corner, beneath the vent",
        "lining the shelves, tightening the lids, turning the apples, refilling the jars",
    ),
    _scene(
        "sitting room",
        "cushion, armchair, vase, reading lamp, blanket, coaster, fire screen, side table",
        "by the window, next to the sofa, in front of the hearth, beside the bookcase",
        "plumping the cushions, drawing the curtains, watering the fern, straightening the rug",
    ),
    _scene(
        "sewing corner",
        "thimble, pincushion, button tin, bobbin, tape, darning egg, ball of wool, ribbon",
        "in the shallow drawer, on the cutting table, under the lamp, among the scraps",
        "winding the thread, sorting the buttons, pinning the hems, untangling the wool",
    ),
    _scene(
        "yard",
        "broom, bucket, stepladder, bird feeder, rain barrel, bench, dustpan, woodpile",
        "beside the gate, under the eaves, on the flagstones, in the shade of the wall",
        "sweeping the step, scraping the moss, stacking the logs, clearing the gutter",
    ),
]

_TIMES = _split(
    "now and then, on quiet afternoons, after a spell of rain, when there is nothing else to do, "
    "towards evening, once in a while, on mild mornings, when the house is still, "
    "before the light goes, in damp weather, every so often, as the seasons turn"
)
_STATES = _split(
    "a little dusty, slightly worn, plain and sturdy, somewhat faded, perfectly ordinary, "
    "a bit lopsided, clean enough, smooth from use, rather old, easy to overlook, fairly tidy"
)
_MANNERS = _split(
    "slowly, without much thought, with a little patience, at an easy pace, bit by bit, "
    "without any fuss, gently, in no particular order, by habit"
)
_AMBIENCE = _split(
    "a faint draught comes and goes, the light shifts a little, the air smells of nothing much, "
    "a shadow creeps along the ground, a breeze stirs somewhere, dust drifts and settles, "
    "the clouds thin and gather again, everything stays much as it was, a soft rustle dies away"
)
_OPENINGS = (
    "Not much changes in the {scene}.",
    "The {scene} is usually calm {time}.",
    "There is always some small thing to do in the {scene}.",
    "In the {scene}, {ambience}.",
    "The {scene} looks {state} {time}.",
    "Things tend to stay put in the {scene}.",
)
_SENTENCES = (
    "The {thing} is kept {spot}, and it is {state}.",
    "{time}, somebody moves the {thing} and then puts it back.",
    "{chore} is best done {manner}.",
    "Nobody minds that the {thing} is {state}.",
    "{time}, {ambience}.",
    "There is room for the {thing} {spot}, though the {other} tends to end up there.",
    "After {chore}, it is pleasant to stand about while {ambience}.",
    "The {thing} seems {state} next to the {other}.",
    "It does no harm to leave the {thing} {spot} {time}.",
    "{chore} can wait, and often it does.",
    "Whoever passes by may nudge the {thing} a little closer to the {other}.",
    "The space {spot} gets a wipe {time}.",
    "If the {thing} is in the way, it can go {spot} instead.",
    "{chore} goes on {manner}, and meanwhile {ambience}.",
    "Although it is {state}, the {thing} does what it is meant to do.",
    "Neither the {thing} nor the {other} needs much attention.",
    "It is easy to forget the {thing} while {chore}.",
    "{time}, the {thing} is looked over {manner} and left where it was.",
)


def sentence(template: str, scene: Scene, dice: Dice) -> str:
    """`template` with its blanks filled from `scene`."""
    thing, other = dice.deal(scene.things, 2)
    text = template.format(
        scene=scene.name,
        thing=thing,
        other=other,
        spot=dice.pick(scene.spots),
        chore=dice.pick(scene.chores),
        time=dice.pick(_TIMES),
        state=dice.pick(_STATES),
        manner=dice.pick(_MANNERS),
        ambience=dice.pick(_AMBIENCE),
    )
    return text[0].upper() + text[1:]


def remarks(scene: Scene, dice: Dice, number: int) -> str:
    """`number` sentences about `scene`, each of another form."""
    return " ".join(sentence(form, scene, dice) for form in dice.deal(_SENTENCES, number))


def paragraph(scene: Scene, dice: Dice) -> str:
    """About 75 words on `scene`."""
    return f"{sentence(dice.pick(_OPENINGS), scene, dice)} {remarks(scene, dice, 5)}"
