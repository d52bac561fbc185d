"""Text that voices misread, each with the value that a listener must come away with."""

import re

from antiphon.bench.words import DIGIT_NAMES

# The right side lists every value that must be heard; "|" parts the ways to write one down.
AWKWARD = {
    "We open at 8:00.": ["8 o'clock|8:00"],
    "The total is $49.95.": ["$49.95"],
    "Your code is 004217.": ["004217"],
    "Dr. Lee prescribed 2.5 mg daily.": ["dr lee|doctor lee", "2.5 mg|2.5 milligrams"],
    "Come at 9 a.m. tomorrow.": ["9 am"],
    "The last train is at 11:45 PM.": ["11:45 pm"],
    "Boarding starts at 7:05.": ["7:05"],
    "We close at 17:30 today.": ["5:30 pm|17:30"],
    "We are open 9am-5pm.": ["9 am to 5 pm"],
    "It is due on 03/04.": ["march 4"],
    "It was signed on 12/25/2026.": ["december 25 2026"],
    "The lease ends 2027-01-15.": ["january 15 2027"],
    "See you on Feb. 3rd.": ["february 3"],
    "The shop opened in 1984.": ["1984"],
    "That is $0.99 each.": ["99 cents|$0.99"],
    "The rent is $1,250/mo.": ["$1250 per month"],
    "They raised $2.5 million.": ["$2.5 million|2.5 million dollars"],
    "The fee is €20.": ["€20|20 euros"],
    "It costs £3.50 here.": ["£3.50|3 pounds and 50 pence"],
    "Expect to pay $10-$20.": ["$10 to $20"],
    "You save 15% today.": ["15%|15 percent"],
    "The rate is 4.25%.": ["4.25%|4.25 percent"],
    "It is 72°F outside.": ["72 degrees fahrenheit"],
    "Tonight it drops to -5°C.": ["minus 5 degrees celsius"],
    "The bag weighs 23 kg.": ["23 kg|23 kilograms"],
    "The limit is 65 mph.": ["65 mph|65 miles per hour"],
    "One 12-oz latte is ready.": ["12 oz|12 ounce"],
    "Add 3/4 of the water.": ["3 quarters|3/4"],
    "The plan has 256 GB.": ["256 gb|256 gigabytes"],
    "Please call (415) 555-0134.": ["4155550134"],
    "Our number is 1-800-555-0199.": ["18005550199"],
    "From abroad, dial +44 20 7946 0958.": ["442079460958"],
    "Ask for ext. 204.": ["extension 204"],
    "Your order is #58213.": ["58213"],
    "The zip code is 02139.": ["02139"],
    "I charged the card ending in 2019.": ["2019"],
    "Your flight is UA482.": ["ua482"],
    "Write to help@example.com today.": ["help at example.com|help at example dot com|help@example.com"],
    "Visit https://www.example.org/help.": [
        "example.org slash help|example.org/help|example dot org slash help"
    ],
    "We are at 123 Main St. near the park.": ["123 main street"],
    "We work Mon-Fri.": ["monday through friday|monday to friday"],
    "This is **very important**, thank you 😀": ["is very important thank you"],
    "You are 21st in line.": ["21 in line"],
    "The city has 1,234,567 people.": ["1234567"],
    "Lunch is served from 12:30 p.m.": ["12:30 pm"],
    "The gate shuts at 6:00 AM sharp.": ["6 am|6:00 am"],
    "Check-in is at 15:45.": ["3:45 pm|15:45"],
    "The clinic runs 10:15-11:30 on Fridays.": ["10:15 to 11:30"],
    "Your balance is $1,087.60.": ["$1087.60"],
    "Shipping adds $7.05.": ["$7.05|7 dollars and 5 cents"],
    "The house sold for $450K.": ["$450000|450 thousand dollars"],
    "A refund of 35 EUR is on its way.": ["€35|35 euros"],
    "Parking is $4/hr.": ["$4 per hour"],
    "You were born on 07/19/1988.": ["july 19 1988"],
    "The sale ends Sept. 30, 2026.": ["september 30 2026"],
    "We reopen on 2 January.": ["january 2|2 january|2 of january"],
    "It was popular in the 1970s.": ["1970s"],
    "Take 0.75 mL twice a day.": ["0.75 ml|0.75 milliliters"],
    "The baby weighs 8 lbs 6 oz.": ["8 pounds 6 ounces|8 lbs 6 oz"],
    "The trail is 13.1 km long.": ["13.1 km|13.1 kilometers"],
    "Bake it at 350°F.": ["350 degrees fahrenheit"],
    "It takes 20-25 mins.": ["20 to 25 minutes|20-25 minutes"],
    "You used 640 kWh last month.": ["640 kilowatt hours|640 kwh"],
    "Prices rose by 0.5%.": ["0.5%|0.5 percent"],
    "Use 1 1/2 cups of flour.": ["1 and a half cups|1 1/2 cups"],
    "Text us on 212.555.0178.": ["2125550178"],
    "Your PIN is 0906.": ["0906"],
    "The confirmation number is 7730051.": ["7730051"],
    "Your booking reference is KL7R92.": ["kl7r92"],
    "Send it to sales@harbor.net please.": ["sales at|sales@", "harbor.net|harbour.net|harbor dot net"],
    "Mrs. Brown lives at 4500 Lake Blvd.": ["mrs brown", "4500 lake boulevard"],
    "It is on the 32nd floor, in Apt. 9.": ["32 floor", "apartment 9"],
    "Update to version 3.11.2 first.": ["3.11.2"],
    "We offer _soup_ & `salad`, e.g. at lunch 🎉": ["soup and salad for example at lunch"],
}


def heard(values: list[str], transcript: str) -> bool:
    return all(any(_holds(transcript, form) for form in value.split("|")) for value in values)


def _holds(transcript: str, form: str) -> bool:
    """Spacing and punctuation are the transcriber's choice, except for a decimal point."""
    decimal = bool(re.search(r"\d\.\d", form))
    wanted = re.escape(_squashed(form, decimal))
    return bool(re.search(rf"(?<!\d){wanted}(?!\d)", _squashed(transcript, decimal)))


def _squashed(text: str, decimal: bool) -> str:
    text = re.sub(rf"\b({'|'.join(DIGIT_NAMES)})\b", lambda m: str(DIGIT_NAMES.index(m[0])), text.lower())
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text)
    return "".join(re.findall(r"[\w$€£%@]" + (r"|(?<=\d)\.(?=\d)" if decimal else ""), text))
