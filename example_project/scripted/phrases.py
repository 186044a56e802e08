"""The sentences of the Alondra's papers, all fiction. Each `{slot}` is filled from `SLOTS`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Book:
    title: str
    section: str
    """The section of the report that it bears on."""
    question: str
    about: str
    """Words that its findings have, and its routine sentences do not."""
    findings: tuple[str, ...]
    """What a researcher is looking for. Each document has one of each."""
    routine: tuple[str, ...]


def _lines(text: str) -> tuple[str, ...]:
    return tuple(text.strip().splitlines())


def _options(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.split(","))


PORTS = _options(
    "Sanlucar, Tenerife, Santiago, Recife, Rio de Janeiro, Maldonado, Puerto Deseado, San Julian,"
    "Puerto del Hambre, Castro, Valdivia"
)

SLOTS = {
    "wind": _options("north, north-east, east, south-east, south, south-west, west, north-west"),
    "force": _options("light, fresh, steady, stiff, fitful, rising, failing, bitter"),
    "sail": _options("mainsail, foresail, mizzen, spritsail, main topsail, fore topsail"),
    "hour": _options("dawn, sunrise, noon, dusk, sunset, midnight, the change of the watch"),
    "sight": _options(
        "a school of porpoises, two whales, a raft of weed, a flight of petrels, a drifting spar,"
        "a waterspout, a lone albatross, a line of breakers"
    ),
    "officer": _options("pilot, boatswain, gunner, carpenter, steward, master, cooper, caulker"),
    "hand": _options(
        "Salcedo, Ibarra, Quiroga, Zubiri, Pardo, Echave, Mendoza, Larrea, Osorio, Baeza, Arriaga,"
        "Cabral, Duarte, Ferrer, Galindo, Heredia, Lezcano, Noriega, Prado, Robles"
    ),
    "chore": _options(
        "picking oakum, scraping the deck, mending canvas, tarring the shrouds, airing the biscuit,"
        "splicing cable, shifting ballast, scrubbing the casks"
    ),
    "ailment": _options("a fever, a crushed thumb, sore gums, a cough, a scalded arm, a bad knee"),
    "food": _options("biscuit, salt pork, dried cod, chickpeas, rice, cheese, raisins, lentils"),
    "goods": _options(
        "rope, canvas, pitch, tallow, nails, lamp oil, vinegar, firewood, powder, twine, planks"
    ),
    "trade": _options("chandler, smith, baker, ropemaker, sailmaker, vintner, butcher, ferryman"),
    "few": _options("two, three, four, five, six, seven, eight, nine"),
    "many": tuple(map(str, range(12, 60))),
    "sum": tuple(map(str, range(120, 960, 10))),
}

LOG = Book(
    "Log",
    "Route",
    "By which route did the Alondra sail, and to which port?",
    "Alondra course",
    _lines("""
The Alondra left {origin} on {date}, and set her course for {port} with {many} casks of water.
On {date} a gale from the {wind} drove the Alondra {many} leagues off her course for {port}.
The Alondra ended this course on {date}, when she anchored off {port} in {few} fathoms.
"""),
    _lines("""
The wind was {force} from the {wind}, and held so until {hour}.
We made {many} leagues by the pilot's reckoning, though the master thinks it less.
At {hour} the lookout saw {sight}, and half the watch ran to the rail.
We took in the {sail} before a squall, and set it again within the hour.
A long swell from the {wind} made the ship roll so that no fire could be lit.
The pumps were worked {few} times, and the water came up clear.
Cloud hid the sun at noon, so that no height could be taken.
The lead found no bottom at {sum} fathoms.
A seam of the {sail} gave way, and {hand} was sent aloft to save what he could.
Rain fell from {hour} onward, and we spread a sail to fill {few} casks.
The {officer} reports that the rudder works loose in a following sea.
We lay becalmed for {few} hours, with the sea as flat as a plate.
The current set us toward the {wind}, by how much nobody can agree.
Fog came down at {hour}, and the bell was rung until it lifted.
The night was clear, and the pilot took the height of {few} stars.
Lightning was seen low in the {wind}, but we heard no thunder.
The water changed from blue to green, which the old hands take for a sign of land.
A sea broke over the waist and carried off a coop with {few} hens.
We tacked {few} times before {hour}, and gained very little by it.
The needle was tried against the rising sun, and found to wander a little.
A lantern was hung at the stern all night, in case any vessel should be near.
The {officer} went round the hold at {hour}, and found everything dry.
"""),
)

MUSTER = Book(
    "Muster book",
    "Crew",
    "Who commanded the Alondra, and who served in her?",
    "Captain Ortega",
    _lines("""
Captain Ortega mustered {many} men on {date}, of whom {few} had joined the ship at {origin}.
On {date} Captain Ortega made {hand} the {officer}, in place of a man left sick at {origin}.
Captain Ortega discharged {few} men at {port} on {date}, and signed on {hand} for the next leg.
"""),
    _lines("""
The morning watch was spent {chore}, under the eye of the {officer}.
{hand} went to the surgeon with {ailment}, and is excused from duty for {few} days.
Each man drew his ration of {food}, with half a measure of wine.
{hand} was found asleep on watch, and loses his wine for {few} days.
The boys were taught their knots by the {officer}, who has little patience for it.
There was a quarrel over dice, which the {officer} ended by throwing them overboard.
{hand} is back at work, thinner than he was but in good spirits.
The hammocks were brought on deck and aired until {hour}.
Some of the men complain that the {food} has turned, and they are not wrong.
{hand} caught {few} large fish from the bowsprit, and shared them with his mess.
Prayers were said at {hour}, and everyone came who could be spared.
The gun crews were drilled for {few} hours, without powder.
{hand} asked to change his watch, and was told to ask again in port.
A knife that was thought stolen turned up in its owner's own chest.
The {officer} wants {few} more hands for {chore}, and will have to do without.
After supper {hand} sang, and the watch below stayed up to hear him.
Dry shirts were given out to those who had been at the pumps.
The barber shaved {many} men and drew one tooth.
{hand} fell from the shrouds into the boat, and got off with bruises.
The clerk wrote letters home for {few} men who cannot write their own.
The lower deck was washed with vinegar against the smell.
At {hour} the roll was called, and every man answered to his name.
"""),
)

LEDGER = Book(
    "Ledger",
    "Funding",
    "Who paid for the voyage of the Alondra, and on what terms?",
    "banker Brandt",
    _lines("""
On {date} the banker Brandt advanced {sum} ducats at {origin}, at {few} in the hundred.
A bill for {sum} ducats was drawn on the banker Brandt on {date}, to be paid at {port}.
By {date} the ship owed the banker Brandt a further {sum} ducats for the passage to {port}.
"""),
    _lines("""
Entered {many} ducats for {goods}, as agreed with the {trade} before we sailed.
The steward counted {many} sacks of {food}, of which {few} are spoiled by damp.
Advanced {few} ducats to {hand} against his wages, for which he made his mark.
The {officer} drew {goods} from the store, to the value of {few} ducats.
The bill of the {trade} was found to be {few} ducats too high, and has been corrected.
Wrote off {few} barrels of {food}, which the rats had reached before us.
The strongbox was opened before two witnesses, and held {sum} ducats.
Set aside {many} ducats for harbour dues, which are said to have risen.
Sold a spare coat from the slop chest to {hand}, for {few} ducats.
At the present rate the {food} will last another {many} days.
The receipt for the {goods} cannot be found, so the sum is entered from memory.
A cask of wine has leaked, and the loss of {few} ducats is charged to the cooper.
The scales were tested against the sealed weights, and found true.
We still owe the {trade} {many} ducats, which he has agreed to wait for.
The {officer} asks for more {goods}, and has been told what it costs.
Fined {hand} {few} ducats for a lantern lost over the side.
Carried forward {sum} ducats, the page having been added twice.
The cargo was looked over at {hour}, and {few} bales were moved away from a leak.
Wages for the week come to {many} ducats, to be settled when the voyage ends.
The price of {goods} was higher than we allowed for, by about a fifth.
A fair copy of these pages was made, and sealed for the owners.
Nothing was spent on {goods}, there being enough in hand for {few} weeks.
"""),
)

BOOKS = {"log": LOG, "muster": MUSTER, "ledger": LEDGER}
