"""Each language's words for headings. To teach the detector a word, add it here.

Case and accents make no difference. Entries are divided by commas, and the spellings of one entry
by "/". The numbers are divided by spaces.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple


class Language(NamedTuple):
    chapter: str
    units: str = ""  # what a play or a long poem has in the place of chapters
    pieces: str = ""  # lesser things that a book may be a series of
    parts: str = ""  # what usually holds chapters
    labels: str = ""  # numbered, but never a section
    contents: str = ""
    preface: str = ""
    notes: str = ""
    apparatus: str = ""  # other headings that are no chapter: an index, a cast list
    end: str = ""
    ones: str = ""  # from 1 up. A compound, such as "einundzwanzigstes", is read from its parts
    tens: str = ""  # from 20 up
    last: str = ""
    endings: str = ""  # any number may take one of these
    joiners: str = ""  # articles, and the "and" of a compound


LANGUAGES = {
    "English": Language(
        chapter="chapter/chap/chapt",
        units="act, stave, canto, fit/fytte, lecture, lesson, sermon, psalm",
        pieces="letter/epistle, essay, night, episode, scene",
        parts="book/booke, part, section",
        labels="volume, vol, page, figure, fig, plate, table, map, note, footnote, verse, line, "
        "illustration, diagram, example, exercise, problem, question, step, class, group, case",
        contents="contents, table of contents, the contents, stories, tales, list of stories, "
        "list of tales",
        preface="preface, foreword, prologue",
        notes="note, notes, footnote, footnotes, endnotes",
        apparatus="introduction, dedication, epilogue, index, bibliography, "
        "glossary, errata, page, "
        "advertisement, advertisements, acknowledgments, acknowledgements, characters, "
        "cast, cast of characters, persons, persons of the play, persons in the play, "
        "persons represented, characters in the play",
        end="the end, end",
        ones="one/first two/second three/third four five/fifth six seven eight/eighth nine/ninth "
        "ten eleven twelve/twelfth thirteen fourteen fifteen sixteen seventeen eighteen nineteen",
        tens="twenty/twentie thirty/thirtie forty/fortie fifty/fiftie sixty/sixtie "
        "seventy/seventie eighty/eightie ninety/ninetie hundred",
        last="last",
        endings="th",
        joiners="the and",
    ),
    "French": Language(
        chapter="chapitre/chap",
        units="acte, chant, leçon, psaume",
        pieces="lettre/épître, scène, tableau",
        parts="livre, partie, section",
        labels="tome, planche",
        contents="table, table des matières, table des chapitres, sommaire",
        preface="préface, avant-propos, avertissement, au lecteur",
        apparatus="personnages, acteurs, dédicace, appendice, du même auteur, table des gravures, "
        "table des illustrations, ouvrages du même auteur",
        end="fin",
        ones="un/premier deux/second trois quatr cinq/cinqu six sept huit neuf/neuv dix onz douz "
        "treiz quatorz quinz seiz",
        tens="vingt trent quarant cinquant soixant",
        last="dernier",
        endings="e ième",
        joiners="et",
    ),
    "Finnish": Language(
        chapter="luku",
        units="näytös, runo, laulu",
        pieces="kirje, kohtaus, kuvaelma",
        parts="osa, kirja, jakso",
        labels="kuva, nidos",
        contents="sisällys, sisältö, sisällysluettelo, sisällys luettelo",
        preface="esipuhe, alkulause, alkusanat, lukijalle",
        notes="viitteet, viiteselitykset, selityksiä",
        apparatus="johdanto, henkilöt, näytelmän henkilöt",
        end="loppu",
        ones="ensimmäinen/ensimäinen/yhdes toinen/kahdes kolmas neljäs viides kuudes seitsemäs "
        "kahdeksas yhdeksäs kymmenes/toista",
        tens="kahdeskymmenes/kolmatta kolmaskymmenes/neljättä neljäskymmenes/viidettä "
        "viideskymmenes/kuudetta kuudeskymmenes/seitsemättä",
        last="viimeinen",
    ),
    "German": Language(
        chapter="kapitel/capitel/kap/hauptstück",
        units="akt/act/aufzug, gesang, vorlesung, abenteuer",
        pieces="brief, szene/scene/auftritt, bild",
        parts="buch, teil/theil, abschnitt, abteilung/abtheilung",
        labels="band, seite, tafel, abb, abbildung, tabelle",
        contents="inhalt, inhaltsverzeichnis, inhaltsverzeichniß, inhaltsübersicht",
        preface="vorwort, vorrede, vorbemerkung",
        notes="anmerkungen, fußnoten",
        apparatus="einleitung, personen, anhang, register, nachwort, widmung, anmerkungen zur "
        "transkription",
        end="ende",
        ones="ein/erst zwei drei/dritt vier fünf/fuenf sechs sieben/sieb acht neun zehn elf/eilf "
        "zwölf/zwoelf dreizehn vierzehn fünfzehn/funfzehn sechzehn siebzehn",
        tens="zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig hundert",
        last="letzt",
        endings="e er es te ter tes ste ster stes",
        joiners="und das der die",
    ),
    "Dutch": Language(
        chapter="hoofdstuk/hoofdst/kapittel",
        units="bedrijf, zang",
        pieces="brief, tooneel/toneel",
        parts="boek, deel, afdeeling/afdeling",
        labels="bladz, plaat",
        contents="inhoud, inhoudsopgave",
        preface="voorwoord, voorrede, voorbericht",
        notes="aanteekeningen, aantekeningen, noten",
        apparatus="inleiding, personen, colofon, verbeteringen, beschikbaarheid, codering, "
        "documentgeschiedenis",
        end="einde",
        ones="een/eerste twee drie/derde vier vijf zes zeven acht negen tien elf twaalf dertien "
        "veertien",
        tens="twintig dertig veertig vijftig zestig zeventig tachtig negentig honderd",
        last="laatste",
        endings="de ste",
        joiners="en het",
    ),
    "Italian": Language(
        chapter="capitolo/cap/capo",
        units="atto, canto, lezione",
        pieces="lettera, scena, novella",
        parts="libro, parte, giornata",
        labels="tomo, tavola, figura, pagina, nota",
        contents="indice, sommario, indice del volume, indice dei capitoli, indice generale",
        preface="prefazione, proemio, avvertenza, al lettore",
        apparatus="introduzione, personaggi, interlocutori, nota del trascrittore",
        end="fine",
        ones="prim/un second/du terz/tre quart/quattr quint/cinqu sest/sei settim/sett ottav/ott "
        "non/nov decim undecim/undic duodecim/dodic tredic quattordic quindic sedic diciassett "
        "diciott diciannov",
        tens="vent/vigesim trent/trigesim quarant cinquant sessant",
        last="ultim",
        endings="o a i esimo esima",
    ),
    "Spanish": Language(
        chapter="capítulo/cap",
        units="acto/jornada, canto, lección, tratado, tranco",
        pieces="carta, escena, cuadro",
        parts="libro, parte",
        labels="lámina",
        contents="índice, tabla, índice general, tabla de materias, contenido, sumario",
        preface="prefacio, prólogo, advertencia, al lector",
        notes="notas",
        apparatus="introducción, personajes, personas, reparto, dedicatoria, apéndice",
        end="fin",
        ones="primer/un segund/dos tercer/terci/tres cuart/cuatr quint/cinc sext/seis "
        "séptim/sétim/siete octav/och noven/non/nueve décim/diez/dieci undécim/once duodécim/doce "
        "trece catorce quince",
        tens="vigésim/veinte/veinti trigésim/treinta cuadragésim/cuarenta quincuagésim/cincuenta",
        last="últim",
        endings="o a",
        joiners="y",
    ),
    "Portuguese": Language(
        chapter="capítulo/cap",
        units="acto/ato, canto",
        pieces="carta, scena/cena",
        parts="livro, parte",
        contents="índice, sumário, summario",
        preface="prefácio, prólogo, advertência, ao leitor",
        notes="notas",
        apparatus="introdução, introducção, personagens, erratas",
        end="fim",
        ones="primeir segund terceir quart quint sext sétim/septim oitav non décim undécim "
        "duodécim",
        tens="vigésim trigésim quadragésim",
        last="últim",
        endings="o a",
    ),
    "Catalan": Language(
        chapter="capítol",
        units="acte, cant",
        pieces="escena",
        parts="llibre, part",
        contents="taula, taula de matèries",
        preface="pròleg, pròlech, prefaci",
        apparatus="personatges, repartiment",
        end="fi",
        ones="primer segon tercer quart quint/cinquè sisè setè vuitè novè desè onzè dotzè",
        last="darrer",
        endings="a na",
    ),
    "Latin": Language(
        chapter="caput/capitulum/cap",
        units="actus, psalmus",
        pieces="epistola/epistula, scena/scaena/scoena",
        parts="liber, pars",
        contents="index capitum, conspectus",
        preface="praefatio, prooemium",
        apparatus="dramatis personae, dramatis personæ, personae, corrigenda, addenda",
        end="finis",
        ones="prim secund terti quart quint sext septim octav non decim undecim duodecim",
        tens="vicesim/vigesim tricesim/trigesim",
        last="ultim",
        endings="us a um",
    ),
    "Hungarian": Language(
        chapter="fejezet",
        units="felvonás, ének, szakasz",
        pieces="levél, jelenet",
        parts="rész, könyv",
        labels="kötet, ábra, kép",
        contents="tartalom, tartalomjegyzék, tartalommutató",
        preface="előszó",
        notes="jegyzetek, lábjegyzetek",
        apparatus="bevezetés, személyek, utószó",
        end="vége",
        ones="első/egyedik második/kettedik harmadik negyedik ötödik hatodik hetedik "
        "nyolcadik/nyolczadik kilencedik/kilenczedik tizedik/tizen",
        tens="huszadik/huszon harmincadik/harminczadik/harminc/harmincz negyvenedik/negyven "
        "ötvenedik/ötven",
        last="utolsó",
    ),
    "Swedish": Language(
        chapter="kapitel/kapitlet/kap/capitlet",
        units="akt/akten, sång/sången",
        pieces="brev/brevet/brefvet, scen/scenen",
        parts="bok/boken, del/delen, avdelningen/afdelningen",
        contents="innehåll, innehållsförteckning",
        preface="förord, företal",
        notes="noter",
        apparatus="inledning, personer, personerna, rättelser",
        end="slut",
        ones="först andr tredje fjärde/fjerde femte sjätte/sjette sjunde åttonde nionde tionde "
        "elfte tolfte trettonde fjortonde femtonde sextonde sjuttonde adertonde/artonde nittonde",
        tens="tjugo/tjugu trettio fyrtio femtio",
        last="sist",
        endings="a e nde",
    ),
    "Danish and Norwegian": Language(
        chapter="kapitel/kapittel/capitel/kap",
        units="akt/handling, sang",
        pieces="brev, scene",
        parts="bog/bok, del/deel, afsnit/avsnitt",
        labels="bind, side",
        contents="indhold, innhold, indholdsfortegnelse, innholdsfortegnelse",
        preface="forord, fortale",
        apparatus="indledning, innledning, personer, personerne, personene",
        end="ende, slutt",
        ones="første/en/et andet/anden/annet/annen/andre/to tredje/tredie/tre fjerde/fire "
        "femte/fem sjette/seks syvende/sjuende/syv ottende/åttende/otte niende/ni tiende "
        "ellevte/ellefte tolvte trettende fjortende femtende sekstende/sextende syttende attende "
        "nittende",
        tens="tyvende/tjuende/tjue tredivte/trettiende/tretti fyrretyvende/førtiende",
        last="sidste/siste",
        joiners="og",
    ),
    "Esperanto": Language(
        chapter="ĉapitro/cxapitro/chapitro",
        units="akto, kanto, leciono, psalmo",
        pieces="letero, sceno",
        parts="libro, parto",
        contents="enhavo, tabelo de enhavo, tabelo de la enhavo",
        preface="antaŭparolo, antauxparolo",
        notes="notoj, piednotoj",
        apparatus="enkonduko, personoj",
        end="fino",
        ones="unu du tri kvar kvin ses sep ok naŭ/naux dek",
        tens="dudek tridek kvardek kvindek",
        last="last",
        endings="a",
        joiners="la",
    ),
    "Tagalog": Language(
        chapter="kabanata/cabanata",
        units="yugto",
        pieces="tagpo",
        parts="bahagi/bahagui, aklat, pangkat",
        contents="nilalaman, mga nilalaman, talaan ng nilalaman, talaan ng mga nilalaman",
        preface="paunang salita, paunawa, sa babasa",
        notes="talababa, mga talababa",
        apparatus="mga tauhan",
        end="wakas, uacas, katapusan, catapusan",
        ones="una/isa dalawa/dalaua/lawa/laua tatlo/tlo apat lima anim pito walo/ualo siyam "
        "sampu/sampuo/labi",
        tens="dalawampu tatlumpu",
        last="huli",
        endings="ng",
        joiners="ika ica na",
    ),
    "Polish": Language(
        chapter="rozdział/rozdzial",
        units="akt, pieśń",
        pieces="list, scena",
        parts="księga, część",
        labels="tom",
        contents="spis treści, spis rzeczy, treść, spis rozdziałów",
        preface="przedmowa",
        notes="przypisy",
        apparatus="wstęp, osoby",
        end="koniec",
        ones="pierwsz drug trzec czwart piąt szóst siódm ósm dziewiąt dziesiąt jedenast dwunast "
        "trzynast czternast piętnast szesnast siedemnast osiemnast dziewiętnast",
        tens="dwudziest trzydziest czterdziest",
        last="ostatn",
        endings="y i a ia",
    ),
    "Czech": Language(
        chapter="kapitola/hlava",
        units="dějství/jednání, zpěv",
        pieces="výstup, scéna",
        parts="kniha, část, díl",
        contents="obsah",
        preface="předmluva",
        notes="poznámky",
        apparatus="úvod, osoby",
        end="konec",
        ones="prvn/prv druh třet čtvrt pát šest sedm osm devát desát jedenáct dvanáct třináct "
        "čtrnáct patnáct šestnáct sedmnáct osmnáct devatenáct",
        tens="dvacát třicát čtyřicát",
        last="posledn",
        endings="í á é ý",
    ),
    "Russian": Language(
        chapter="глава",
        units="действие/дѣйствіе/акт/актъ, песнь/пѣснь",
        pieces="письмо, явление/явленіе, сцена",
        parts="книга, часть",
        labels="том, томъ, рис",
        contents="содержание, содержаніе, оглавление, оглавленіе",
        preface="предисловие, предисловіе",
        notes="примечания, примѣчанія",
        apparatus="введение, введеніе, действующие лица, дѣйствующія лица, список иллюстраций, "
        "перечень иллюстраций, перечень иллюстрацій",
        end="конец, конецъ",
        ones="перв втор трет четверт пят шест седьм восьм девят десят одиннадцат "
        "двенадцат/двѣнадцат тринадцат четырнадцат пятнадцат шестнадцат семнадцат восемнадцат "
        "девятнадцат",
        tens="двадцат тридцат сорок/сороков",
        last="последн",
        endings="ая ое ый ой ья ье ий ь яя",
    ),
    "Greek": Language(
        chapter="κεφάλαιον/κεφάλαιο/κεφ",
        units="πράξις/πράξη, ραψωδία, άσμα",
        pieces="επιστολή, σκηνή",
        parts="βιβλίον/βιβλίο, μέρος",
        labels="τόμος",
        contents="περιεχόμενα, πίναξ, πίναξ περιεχομένων, πίναξ των περιεχομένων, "
        "πίνακας περιεχομένων",
        preface="πρόλογος, προλεγόμενα",
        notes="σημειώσεις",
        apparatus="εισαγωγή, πρόσωπα, τα πρόσωπα, πρόσωπα του δράματος, "
        "τα του δράματος πρόσωπα, τα "
        "πρόσωπα του δράματος, παροράματα, υπόθεσις",
        end="τέλος",
        ones="πρώτ δεύτερ τρίτ τέταρτ πέμπτ έκτ έβδομ όγδο ένατ/έννατ δέκατ ενδέκατ δωδέκατ",
        tens="εικοστ τριακοστ",
        last="τελευταί",
        endings="ον ο ος η α",
    ),
    "Welsh": Language(
        chapter="pennod/penod/bennod",
        units="act",
        pieces="llythyr, golygfa",
        parts="llyfr, rhan",
        contents="cynnwys, cynwys, cynhwysiad, cynwysiad, cynnwysiad, y cynnwys",
        preface="rhagair, rhagymadrodd",
        notes="nodiadau",
        apparatus="cyflwyniad, cymeriadau",
        end="diwedd, y diwedd",
        ones="un/cyntaf/gyntaf dau/ail tri/trydydd/drydedd pedwar/bedwaredd pump/pumed/bumed "
        "chwech saith/seithfed wyth naw deg/ddegfed",
        last="olaf",
        endings="ed fed",
        joiners="y yr",
    ),
    # These stand after "第" and a number, and those of `parts` also before a number.
    "Chinese and Japanese": Language(
        chapter="回, 章",
        units="幕, 齣/出, 折, 則/则, 話/话, 夜",
        pieces="節/节, 場/场, 篇, 段, 首",
        parts="卷/巻, 部, 編/编",
        contents="目錄, 目录, 目録, 目次, 總目",
        preface="序, 自序, 序言, 序文, 前言, はしがき, まえがき",
        apparatus="跋, 後記, 后记, 附錄, 凡例, あとがき, 人物, 登場人物",
        end="完, 終",
    ),
}


# A family is the kind of division, then whatever tells its headings from similar ones.
Family = tuple[str, str]
CHAPTER, UNIT, NUMERAL, PIECE, PART = "chapter", "unit", "numeral", "piece", "part"
WORD = "word"  # a word that the table lacks, counted as in "FABLE IV"

_ACCENTS = re.compile("[\u0300-\u036f]")
_NOT_LETTERS = re.compile(r"[\W_]+")


def fold(text: str) -> str:
    """Return the text in lower case, without accents."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


def squeeze(text: str) -> str:
    """Keep only the letters and digits, folded, so that spacing and punctuation don't count."""
    return _NOT_LETTERS.sub("", fold(text))


def _entries(column: str) -> list[str]:
    return [entry for entry in fold(column).split(", ") if entry]


def _phrases(column: str) -> frozenset[str]:
    rows = (getattr(language, column) for language in LANGUAGES.values())
    return frozenset(squeeze(entry) for row in rows for entry in _entries(row))


def _keywords() -> dict[str, tuple[Family, tuple[str, ...]]]:
    """Return each keyword's family, and the languages in which its number may be spelled."""
    families: dict[str, Family] = {}
    speakers: dict[str, list[str]] = defaultdict(list)
    for name, language in LANGUAGES.items():
        for kind, column in (
            (CHAPTER, language.chapter),
            (UNIT, language.units),
            (PIECE, language.pieces),
            (PART, language.parts),
        ):
            for entry in _entries(column):
                spellings = entry.split("/")
                # Languages share spellings ("CAP.", "ACT"), and those must stay in one family.
                shared = (families[word] for word in spellings if word in families)
                family = next(shared, (kind, spellings[0]))
                if kind == CHAPTER and len(spellings[0]) > 1:
                    family = (CHAPTER, "chapter")
                for word in spellings:
                    families.setdefault(word, family)
                    speakers[word].append(name)
    return {word: (family, tuple(speakers[word])) for word, family in families.items()}


KEYWORDS = _keywords()
CHAPTER_WORDS = sorted(
    {word for language in LANGUAGES.values() for word in re.split(", |/", language.chapter)}
)
LABELS = _phrases("labels")
CONTENTS = _phrases("contents")
PREFACES = _phrases("preface")
ENDS = _phrases("end")
NOTES = _phrases("notes")
APPARATUS = _phrases("apparatus") | NOTES | CONTENTS | PREFACES | ENDS
