"""Languages other than English, on model-written sentences."""

import pytest
from kb.checks import check_result

LANGUAGES = {
    "German": (
        ["{} ist die Hauptstadt von {}.", "Am 3. Mai flog sie nach {}, in die größte Stadt in {}."],
        "Wien Österreich Kopenhagen Dänemark Brüssel Belgien Athen Griechenland Warschau Polen Kairo Ägypten",
        "Tokio Japan Lissabon Portugal Rom Italien Moskau Russland Prag Tschechien Oslo Norwegen",
    ),
    "Chinese": (
        ["{}是{}的首都。", "她昨天飞往{}，那里属于{}。"],
        "奥斯陆 挪威 巴黎 法国 东京 日本 开罗 埃及 利马 秘鲁 雅典 希腊",
        "北京 中国 华沙 波兰 柏林 德国 罗马 意大利 布宜诺斯艾利斯 阿根廷 伦敦 英国",
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_facts_are_found_without_english_or_spaces(quick_build, language):
    templates, *lists = LANGUAGES[language]
    known, new = (list(zip(names.split()[::2], names.split()[1::2], strict=True)) for names in lists)
    texts = [template.format(*pair) for pair in known + new for template in templates]
    # A random encoder cannot tell names from other words, so all are given.
    cities, countries = zip(*known, *new, strict=True)
    facts = [(city, "capital_of", country) for city, country in known]
    kb = quick_build(texts, seeds={"city": cities, "country": countries}, facts=facts)
    check_result(kb)
    found = kb.tables()["facts"]
    assert set(found.filter(known=True)["head", "tail"].rows()) == set(known)
    assert set(found.filter(known=False)["head", "tail"].rows()) & set(new)
