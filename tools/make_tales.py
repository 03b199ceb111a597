"""Writes the quickstart's corpus: short synthetic tales, one to a line, from a seeded grammar.

A tale keeps to its hero, place and treasure, so a model has more to learn than spelling.

    python3 tools/make_tales.py > configs/quickstart-tales.txt
"""

import random
import re

TALES = 700

# Drawn once for each tale.
CAST = {
    "hero": "Ada|Bram|Cora|Dunstan|Edda|Finn|Greta|Hugo|Isa|Jory|Kit|Lena|Milo|Nell|Otto|Pia",
    "trade": "baker|weaver|miller|shepherd|potter|sailor|beekeeper|clockmaker|tailor|gardener",
    "home": "mill|harbour|orchard|bridge|market|lighthouse|chapel|well",
    "far": "forest|mountain|marsh|island|cave|desert|valley|ruined tower",
    "beast": "fox|crow|bear|heron|badger|wolf|hare|goat|toad|spider",
    "thing": "key|lantern|bell|ring|map|flute|cloak|compass|spoon|mirror",
    "food": "bread|cheese|honey|soup|apples|chestnuts|plums|porridge",
}

# Drawn anew each time.
PHRASES = {
    "tale": "{opening} {trouble} {journey} {meeting} {bargain} {ending}",
    "opening": "Once there was a {mood} {trade} called {hero}, who lived by the {home}."
    "|Long ago, a {trade} named {hero} had a {look} house near the {home}."
    "|{hero} the {trade} lived beside the {home}, and owned nothing but a {look} {thing}.",
    "trouble": "One {weather} {time}, the {trade}'s {look} {thing} was gone."
    "|One {time}, a {weather} wind carried off the {trade}'s only {thing}."
    "|On a {weather} {time}, {hero} dreamed of a {look} {thing} hidden in the {far}.",
    "journey": "So {hero} packed some {food} and {went} to the {far}."
    "|For {number} days {hero} {went} towards the {far}, with only {food} to eat."
    "|{hero} filled a bag with {food}, and {went} until the {far} came into sight.",
    "meeting": "There sat a {mood} {beast}, holding the {thing}."
    "|In the heart of the {far}, a {mood} {beast} was asleep on the {thing}."
    "|A {mood} {beast} blocked the path, and the {thing} hung round its neck.",
    "bargain": '"Give me your {food}," {said} the {beast}, "and the {thing} is yours."'
    '|"What will you pay for this {thing}?" {said} the {beast}. "All my {food}," {said} {hero}.'
    '|"I have not eaten for {number} days," {said} the {beast}, so {hero} shared the {food}.',
    "ending": "{hero} {went} back to the {home} with the {thing}, and never lost it again."
    "|From that {time} on, the {beast} and the {trade} were the best of friends."
    "|The {beast} followed {hero} home to the {home}, where they still eat {food} together.",
    "mood": "kind|proud|sleepy|clever|gloomy|cheerful|stubborn|timid|hungry|patient",
    "look": "silver|little|crooked|golden|dusty|green|wooden|shining",
    "weather": "cold|stormy|warm|foggy|bright|wild",
    "time": "morning|evening|night|winter|spring|day",
    "went": "walked|hurried|rode|wandered|marched|limped",
    "number": "two|three|five|seven|nine|twelve",
    "said": "said|whispered|sighed|cried|muttered",
}


def write_tale(rng: random.Random) -> str:
    cast = {role: rng.choice(choices.split("|")) for role, choices in CAST.items()}

    def expand(name: str) -> str:
        text = cast.get(name) or rng.choice(PHRASES[name].split("|"))
        return re.sub(r"\{(\w+)\}", lambda slot: expand(slot[1]), text)

    return expand("tale")


if __name__ == "__main__":
    rng = random.Random(1)
    for _ in range(TALES):
        print(write_tale(rng))
