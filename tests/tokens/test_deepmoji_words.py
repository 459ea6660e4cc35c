import pytest

from fairpipe.encoders.tokens.deepmoji_words import split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Hello,   WORLD ", "hello , world"),
        ("soooo goood!!!! ...", "soo good !! .."),
        ("ééé", "é é é"),
        ("€€€", "€€€"),
        ("see https://example.org/a?b=1 now", "see CUSTOM_URL now"),
        ("@you_2 and me@example.org", "CUSTOM_AT and CUSTOM_AT"),
        ("in 2021 for 3.50", "in CUSTOM_NUMBER for CUSTOM_NUMBER . CUSTOM_NUMBER"),
        ("a\nb\\nc<br>d", "a CUSTOM_BREAK b CUSTOM_BREAK c CUSTOM_BREAK d"),
        ("red-haired up-to-date", "red-haired up-to - date"),
        ("##tag @@you ##", "# #tag @ CUSTOM_AT ##"),
        ("<3 </3 :-) :DDD >:( ^_^ (:", "<3 </3 :-) :dd >:( ^_^ (:"),
        ("don’t — Dr. U.S.A.", "don't - dr. u.s.a."),
        ("ｆｕｌｌ ❤\ufe0f😀😀", "full ❤ 😀 😀"),
        ("_TWITTER-ENTITY_", "_ twitter-entity _"),
        (" ", ""),
    ],
)
def test_words(text, words):
    assert split_words(text) == words.split()
