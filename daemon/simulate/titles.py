"""Made-up film titles whose words give away their genre, so that a list can be judged by eye."""

from itertools import product

import numpy as np

from .generator import Shape

# Genre: (openings, endings). A title is one of each.
_WORDS = {
    "Science fiction": (
        "Signal from, Last Shuttle to, The Robots of, Orbiting, Colony on, Return to, Dawn over,"
        " The Clones of",
        "Titan, Europa, the Ninth Moon, Sector Twelve, the Red Dwarf, Ceres, the Outer Ring, Vega",
    ),
    "Western": (
        "Showdown at, The Sheriff of, Stagecoach to, Six Riders from, Gold Fever in, Sundown at,"
        " The Outlaws of, Cattle Drive to",
        "Dry Gulch, Coyote Pass, Tin Cup Creek, Vulture Mesa, Fort Cinder, Mule Ridge, Salt Fork,"
        " Rattler Bend",
    ),
    "Romance": (
        "A Summer in, Love Letters from, One Kiss in, Meet Me in, A Wedding in, Slow Dance in,"
        " Two Hearts in, Moonlight over",
        "Lisbon, Verona, the Vineyard, Kyoto, the Bookshop, Havana, the Rose Garden, Bruges",
    ),
    "Horror": (
        "The Thing in, Whispers from, Never Enter, The Haunting of, Teeth in, It Waits in,"
        " The Curse of, Screams from",
        "the Cellar, the Marsh, Ward Thirteen, the Old Mill, the Crypt, the Attic, the Wax Museum,"
        " the Dry Well",
    ),
    "Mystery": (
        "The Case of, A Clue in, The Riddle of, An Alibi for, The Secret of, Who Stole,"
        " Fingerprints on, The Inspector and",
        "the Jade Key, the Torn Ticket, the Stopped Clock, the Second Will, the Blue Ledger,"
        " the Empty Frame, the Left Glove, the Ivory Pawn",
    ),
    "Fantasy": (
        "The Dragon of, A Crown for, The Wizards of, Quest for, The Sword of, Runes of,"
        " The Last Elf of, Giants of",
        "Emberfall, the Glass Mountain, Thornreach, the Sunken Realm, the Silver Wood, Frostmere,"
        " the Seven Towers, Owlhollow",
    ),
    "Comedy": (
        "My Uncle Runs, Nobody Ordered, We Lost, Accidentally Buying, Three Fools and, Don't Sell,"
        " Grandma Versus, How to Ruin",
        "the Llama Farm, the Office Party, the Cheese Festival, the Bouncy Castle, the Tuba Club,"
        " the Bake Sale, the Minibus, the Pub Quiz",
    ),
    "Nature": (
        "A Year with, The Hidden Life of, In Search of, Planet of, Following, The Language of,"
        " Winter with, Saving",
        "Octopuses, Snow Geese, Honeybees, Grey Wolves, Sea Otters, Fireflies, Albatrosses,"
        " Tree Frogs",
    ),
}
_TITLES = {
    genre: [" ".join(pair) for pair in product(openings.split(", "), endings.split(", "))]
    for genre, (openings, endings) in _WORDS.items()
}

DEMO_SHAPE = Shape(120_000, 6_000, 512, len(_WORDS), least=5, busiest=8, head=0.1, tail=0.2)


def made_up_catalogue(seed: int = 0) -> list[tuple[str, str]]:
    """The title and genre of each item of `DEMO_SHAPE`, in the order of their numbers."""
    random = np.random.default_rng(seed)
    shelves = [
        [(str(title), genre) for title in random.permutation(titles)]
        for genre, titles in _TITLES.items()
    ]
    return [entry for row in zip(*shelves, strict=True) for entry in row]
