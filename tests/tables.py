"""Made-up tables."""

import numpy as np

from tests.models import TABLE

# Words for "good", for "bad" and for neither, and what stands between words.
LANGUAGES = {
    "English": ("fine great lovely", "awful broken late", "the parcel shop box came today was my order it", " "),
    "Russian": ("отлично хорошо прекрасно", "ужасно сломан плохо", "посылка магазин коробка пришла мой заказ был", " "),
    "Hindi": ("अच्छा बढ़िया सुंदर", "बुरा खराब टूटा", "पार्सल दुकान डिब्बा आया आज मेरा था यह", " "),
    "Chinese": ("很好 满意 不错", "糟糕 坏了 失望", "包裹 商店 盒子 今天 到了 我的 订单 这个", ""),
    "Japanese": ("よかった 最高 満足", "ひどい 最悪 故障", "にもつ お店 はこ 今日 とどいた わたしの 注文", ""),
    "Thai": ("ดีมาก สวย พอใจ", "แย่ พัง ผิดหวัง", "พัสดุ ร้าน กล่อง วันนี้ มาถึง ของฉัน", ""),
}


def reviews(rows, language="English", seed=0):
    *words, between = LANGUAGES[language]
    (good, bad, other), rng = map(str.split, words), np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    cells = [rng.permutation([rng.choice(good if label else bad), *rng.choice(other, 5)]) for label in y]
    return [between.join(cell) for cell in cells], y


TEXTS = TABLE | {"said": reviews(200)[0]}
