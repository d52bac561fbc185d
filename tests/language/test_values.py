from dataclasses import replace

import pytest

from antiphon.language.lexicon import load_lexicon
from antiphon.language.values.corrections import corrected
from antiphon.language.values.formats import Format

ENGLISH = load_lexicon("en")
PHONE, ZIP, CARD, EMAIL = Format("phone"), Format("postal_code"), Format("card"), Format("email")
NAME, ORDER, ANY = Format("name"), Format("code", r"[A-Z]{2}-\d{4}"), Format("code")


@pytest.mark.parametrize(
    ("format", "said", "value"),
    [
        (ZIP, "fifteen two thirty-two", "15232"),
        (ZIP, "It's one double five oh six.", "15506"),
        (ZIP, "fifteen, sorry, fifty, two one seven", "50217"),
        (ZIP, "1 5 3, sorry, 1 5 2 1 7", "15217"),
        (ZIP, "twenty, two, one, three", "20213"),
        (ZIP, "oh six seven oh eight", "06708"),
        (ZIP, "15,217.", "15217"),
        (ZIP, "15217-1234", "15217-1234"),
        (ZIP, "one five to one for", None),
        (ZIP, "one five to one four", "15214"),
        (PHONE, "Call me on (412) 268-3027, please", "+14122683027"),
        (PHONE, "one eight hundred, triple five, one hundred and five, two", "+18005551052"),
        (PHONE, "plus 44 20 7946 0958", "+442079460958"),
        (PHONE, "4122683027", "+14122683027"),
        (PHONE, "268-3027", None),
        (PHONE, "I'd rather not say.", None),
        (CARD, "4111 1111 1111 1111", "4111111111111111"),
        (CARD, "4111 1111 1111 1112", None),
        (ORDER, "B as in boy, D for delta, 1 O 3 4", "BD-1034"),
        (ORDER, "D as in boy, K, twelve thirty-four", "BK-1234"),
        (ORDER, "It's alpha zulu nine double two one", "AZ-9221"),
        (ORDER, "Where is order QX-4471?", "QX-4471"),
        (ORDER, "I have a QX4471 here", "QX-4471"),
        (ORDER, "q-x-4-4-7-1", "QX-4471"),
        (ORDER, "A-0-1-2-3-4", "AO-1234"),
        (ORDER, "It is A B 1 2 3 4", "AB-1234"),
        (ORDER, "O as an ocean, T is in table, 1 2 3 4", "OT-1234"),
        (ORDER, "F for four, 1 2 3 4", None),
        (ORDER, "dw-7244", "DW-7244"),
        (ORDER, "or is in Robert, T as in table, 1 2 3 4", "RT-1234"),
        (ORDER, "TO9541", "TO-9541"),
        (EMAIL, "a as in apple, and as in Nancy, n, a at yahoo dot com", "anna@yahoo.com"),
        (ANY, "seven K, double you, two", "7KW2"),
        (NAME, "S-P-double E-R", "Speer"),
        (NAME, "That's J, O, N.", "Jon"),
        (EMAIL, "It's j dot m-o-r-r-i-s 24 at hotmail dot com.", "j.morris24@hotmail.com"),
        (EMAIL, "My email is Ann underscore Lee at example dot co dot uk, thanks", "ann_lee@example.co.uk"),
        (EMAIL, "Send it to mary-jane.oh@shop.org please", "mary-jane.oh@shop.org"),
        (EMAIL, "b as in boy, e, n, dash, seven at g mail dot com", "ben-7@gmail.com"),
        (EMAIL, "mike at a-c-m-e dot i-o", "mike@acme.io"),
        (EMAIL, "I am at home", None),
    ],
)
def test_a_value_is_taken_as_people_say_it(format, said, value):
    assert format.values_in(said, ENGLISH)[-1:] == [value] * bool(value)


def test_the_region_sets_phone_numbers_and_postal_codes():
    britain = replace(ENGLISH, region="GB")
    assert ZIP.values_in("S W one A, one double A", britain) == ["SW1A 1AA"]
    assert PHONE.values_in("oh two oh, 7946 0958", britain) == ["+442079460958"]
    assert PHONE.spoken("+442079460958", britain) == "0 2 0, 7 9 4 6, 0 9 5 8"


def test_other_languages_have_words_of_their_own():
    assert EMAIL.values_in("Es ana punto ruiz arroba gmail punto com", load_lexicon("es")) == [
        "ana.ruiz@gmail.com"
    ]
    assert ANY.values_in("um meia dois três quatro", load_lexicon("pt")) == ["16234"]


@pytest.mark.parametrize(
    ("format", "characters", "progress"),
    [
        (ZIP, "152", "begun"),
        (ZIP, "15217", "whole"),
        (PHONE, "412268", "begun"),
        (PHONE, "2683027", "enough"),
        (PHONE, "1412268", "begun"),
        (PHONE, "4122683027", "whole"),
        (PHONE, "412268302755", "wrong"),
        (CARD, "411111111111", "begun"),
        (CARD, "4111111111111111", "whole"),
        (CARD, "378282246310005", "whole"),
        (CARD, "4111111111111112", "wrong"),
        (ORDER, "QX44", "begun"),
        (ORDER, "44", "wrong"),
        (EMAIL, "ann@gmail", "begun"),
        (EMAIL, "ann@shop.co", "enough"),
        (EMAIL, "ann@gmail.com", "whole"),
    ],
)
def test_it_is_known_when_a_value_is_whole(format, characters, progress):
    assert format.progress(characters, ENGLISH) == progress


@pytest.mark.parametrize(
    ("format", "value", "spoken"),
    [
        (PHONE, "+14122683027", "4 1 2, 2 6 8, 3 0 2 7"),
        (ZIP, "06708", "0 6 7 0 8"),
        (CARD, "4111111111111111", "4 1 1 1, 1 1 1 1, 1 1 1 1, 1 1 1 1"),
        (ORDER, "QX-4471", "Q-X, 4 4 7 1"),
        (NAME, "Jon Speer", "Jon Speer, J-O-N, S-P-E-E-R"),
        (EMAIL, "j.lee24@gmail.com", "J dot L-E-E 2 4 at gmail dot com"),
        (EMAIL, "a-b@acme.io", "A dash B at A-C-M-E dot I-O"),
    ],
)
def test_a_value_is_read_back_in_groups_or_letters(format, value, spoken):
    assert format.spoken(value, ENGLISH) == spoken
    assert format is NAME or format.values_in(spoken, ENGLISH) == [value]


@pytest.mark.parametrize(
    ("format", "value", "said", "right"),
    [
        (PHONE, "+14122683027", "No, the last digit is four.", "+14122683024"),
        (PHONE, "+14122683027", "No, the last digit is for.", "+14122683024"),
        (PHONE, "+14122683027", "The first digit should be a 5, not a 4.", "+15122683027"),
        (PHONE, "+14122683027", "The last two digits are 99", "+14122683099"),
        (PHONE, "+14122683027", "It ends in 3127.", "+14122683127"),
        (PHONE, "+14122683027", "No, it's 3 0 2 1.", "+14122683021"),
        (PHONE, "+14122683027", "No, nine, not eight.", "+14122693027"),
        (PHONE, "+14122683027", "Not 8, 9.", "+14122693027"),
        (PHONE, "+14122683027", "No, it's 724 555 0100.", "+17245550100"),
        (PHONE, "+14122683027", "No, five, not two.", None),
        (PHONE, "+14122683027", "No, make it 9 people, not 8.", None),
        (PHONE, "+14122683027", "No, the last table at 4.", None),
        (PHONE, "+14122683027", "No, the fifteenth digit is 4.", None),
        (PHONE, "+14122683027", "No.", None),
        (ORDER, "QX-4471", "No, the second letter is S as in Sam.", "QS-4471"),
        (ORDER, "QX-4471", "The second digit is 5.", "QX-4571"),
        (ORDER, "QX-4471", "No, the first letter is A.", "AX-4471"),
        (ORDER, "QX-4471", "No, the six character is 9.", "QX-4479"),
        (ORDER, "QX-4471", "K instead of Q", "KX-4471"),
        (NAME, "John", "Jon, no H.", "Jon"),
        (NAME, "Ann Sper", "No, double E.", "Ann Speer"),
        (NAME, "Ann Spear", "No, it's S-P-E-E-R.", "Ann Speer"),
        (NAME, "Ann Spear", "No, on Friday.", None),
        (EMAIL, "j.moris@gmail.com", "No, double R.", "j.morris@gmail.com"),
        (EMAIL, "j.moris@gmail.com", "No, it's at hotmail dot com.", "j.moris@hotmail.com"),
        (EMAIL, "j.moris@gmail.com", "The first letter is K.", "k.moris@gmail.com"),
        (EMAIL, "j.moris@gmail.com", "No, j dot m-o-r-r-i-s.", "j.morris@gmail.com"),
        (EMAIL, "jo@outlook.com", "No, j-o-e at outwalk dot com.", "joe@outlook.com"),
        (EMAIL, "jo@gmail.com", "No, it's at ymail dot com.", "jo@ymail.com"),
        (EMAIL, "jo@gmail.com", "No, jo@ymail.com", "jo@ymail.com"),
        (EMAIL, "j.moris@gmail.com", "No, on Friday.", None),
    ],
)
def test_a_correction_changes_only_what_it_names(format, value, said, right):
    assert corrected(format.checked(value, ENGLISH), said, ENGLISH) == right
