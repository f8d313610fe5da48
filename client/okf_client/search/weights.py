"""Every weight that ranking uses, with its reason. The fields' own are in `index/fields.py`."""

import msgspec


class Signals(msgspec.Struct, frozen=True, gc=False):
    """What confidence is worked out from: each signal's value, or its weight in log odds."""

    baseline: float
    strength: float
    """The log of the best page's score, in units of one word that only it has."""
    coverage: float
    """The share of the query's words that the page has."""
    titled: float
    """The share that its title and frontmatter have."""
    phrases: float
    """The log of what it scores for words that stand side by side as in the query."""
    special: float
    """The log of how many special words of the query the page has."""
    everyday: float
    """The log of how many everyday words the query has."""
    guessed: float
    """The share of the query's words that the page has only in another form."""
    unknown: float
    """The log of the number of words that no page has."""
    topical: float
    """How much more often the pages use the query's words than everyday speech does."""
    length: float
    """The log of the best page's length, since a long page has more words by chance."""
    size: float
    """The log of the number of pages, since more pages give more matches by chance."""


class Weights(msgspec.Struct):
    # Words of the question. These are short binary fractions, so that sums are exact in any order
    # and equal pages tie.
    roles: tuple[float, ...] = (1.0, 0.5, 0.75, 0.5)
    """A plain word, an identifier in one piece, a Korean verb and a light word."""
    story: float = 0.5
    """In a message of several sentences, those that ask nothing only set the scene."""
    korean_predicate: float = 0.8125
    """Korean names its subject first, and ends on what is asked or done."""
    hint: float = 0.5
    """A hint may come from an outside caller, so it never outweighs the user."""
    synonym: float = 0.6
    """A page with the typed word should beat one with its synonym."""

    # Other forms of a word.
    translation: float = 1.0
    translation_of_known: float = 0.625
    """Where pages in the question's own language have the word, they come first."""
    correction: float = 0.8
    """The word may also have been meant as it was typed."""
    listed_synonym: float = 0.5
    """The glossary's words for one sense, tried only for a word that the bundle lacks."""
    later_in_sense: float = 0.6
    """The glossary gives the commonest word first."""
    least_likeness: float = 0.6
    """Of two spellings by sound. Below it, native words match English ones by chance."""
    form_use_power: float = 0.75
    """The form that more pages use is the likelier meaning."""
    form_share_power: float = 0.4
    """Under 1, since a page usually has only one of a word's forms."""

    # Pages, by BM25F.
    term_kinds: tuple[float, ...] = (1.0, 0.7, 0.3, 0.5, 0.6, 0.45, 0.0)
    """In the order of `text/terms.py`. Fragments only reorder real matches."""
    saturation: float = 1.6
    length_effect: float = 0.75
    korean_length_power: float = 0.4
    """Korean ranks better when length counts for less."""
    max_length_norm: float = 6
    """A longer page is a handbook of many topics, each as easy to find as in a short one."""
    presence: float = 0.6
    """As in BM25+, being there at all counts, or no match in a very long page would."""
    opening_words: float = 1.0
    """A page's first words say what it is about."""
    title_cover: float = 0.3
    """Title words count for more the more of the title they make up."""
    togetherness: float = 0.8
    """Among close rivals, the page whose matches stand together wins."""
    deprecated: float = 0.4
    """Low enough to lose to a current page on the same subject."""
    language_coverage: float = 5
    """Between a Korean and an English page, having more of the words counts most."""
    language_gap: float = 7
    """The less sure language's scores fall as a bell curve of this width in how far it trails."""
    language_doubt: float = 3
    """It trails this many times as far if its best page would not be a hit by itself."""
    dense_share: float = 0.5
    """Words and an embedding model each find pages that the other misses."""
    rerank_share: float = 0.55
    """Just over half, so that the reranker's first choice always passes its last."""

    # Passages. Each is the change in log odds from no evidence of its kind to the best found.
    page: float = 4.8
    """The page's score knows frontmatter and repetition, which no one passage shows."""
    nearby: float = 4.0
    """Words in the passage, its neighbours or its headings. An answer seldom repeats them all."""
    far_from_words: float = -2.0
    """For a passage with none near or above it, in a page that has some elsewhere."""
    rarity_power: float = 0.5
    """Within a page, having many of the words says more than having the rarest."""
    own_words: float = 1.0
    heading: float = 1.7
    """A heading that is the question introduces its answer."""
    opens_section: float = 0.6
    """Writers state the point first."""
    lateness: float = -0.5
    """For each doubling or so of the place in the page, for the same reason."""
    page_length: float = 0.5
    """Likewise. BM25 holds length against a page, but a longer one has more answers."""
    figures: float = 1.2
    """For a passage with a number in it, if the question asks how many, how long or when."""
    code: float = -1.0
    """Examples repeat a name many times without saying what it means."""
    meaning: float = 4.0
    """Nearness by an embedding model, which counts about as much as the words do."""
    neighbours: tuple[float, ...] = (0.15, 0.2, 0.25, 0.35, 0.5, 1.0, 0.65, 0.5, 0.4, 0.3, 0.2)
    """What a word lends from five passages before it to five after. Answers tend to follow."""
    page_choice_power: float = 0.7
    """Under 1, a page with several fair passages gets a place before one with a lucky one."""

    # Spending.
    overhead_chars: float = 150
    """What a passage costs beyond its text, in its share of labels, headings and gap marks."""
    passage_chars: float = 175_000
    """What a sure answer is worth. Losing one costs far more than a wasted sentence."""
    tight_span_share: float = 2.0
    """Of the budget. A procedure or a block of code is of little use in part."""
    short_page_chars: float = 3500
    """A page or section this long comes whole if it surely has the answer."""
    least_for_hit: float = 0.02
    """The default cut of a search, whose caller can read each hit's confidence."""
    least_for_prompt: float = 0.1
    """The default cut of a prompt, for its best hit. A model takes all of it as relevant."""
    least_for_translation: float = 0.35
    """The cut of a match by translation alone, since any chat has a few words that translate."""
    named: float = 0.15
    """The least confidence in a page with an identifier or a declared keyword of the query."""
    sure: float = 0.87
    """From this confidence up, the whole budget may be spent."""
    doubtful_chars: tuple[int, int] = (450, 5000)
    """Below it, the budget falls from the second figure to the first: a few sentences."""
    doubt: float = 0.5
    """It falls with this power of the odds."""

    # The conversation.
    history_decay: float = 0.75
    """Each message counts this much of the one after it."""
    history: tuple[float, float] = (0.7, 2.7)
    """The conversation against a message that is sure by itself, and against one that is not."""
    stands_alone: float = 0.998
    """From this confidence up, a full question gets the same block in any conversation."""
    pointing: float = 0.7
    """How far a pronoun keeps a message on the subject when none of its other words do."""
    history_for_passages: float = 0.15
    """The conversation tells the page, and the latest message the part of it."""

    specialness: tuple[float, ...] = (0, 0, 0.3, 0.6, 1)
    """By section of `text/everyday_words.txt`, and last for a word that it does not list."""
    usual_shares: tuple[float, ...] = (0.5, 0.5, 0.15, 0.04, 0.01)
    """Likewise, the share of pages on any subject that would have such a word."""
    confidence: Signals = Signals(
        baseline=3.54,
        strength=0.89,
        coverage=1.68,
        titled=2.35,
        phrases=1.07,
        special=3.32,
        everyday=-0.32,
        guessed=-3.54,
        unknown=-1.22,
        topical=0.24,
        length=-0.75,
        size=-0.56,
    )
    """Fitted by logistic regression."""


WEIGHTS = Weights()
