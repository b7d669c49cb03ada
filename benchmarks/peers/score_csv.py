"""From CSV to CSV with pandas and CatBoost, with the columns that `dnn predict` writes."""

import sys

import pandas as pd
from catboost import CatBoostClassifier

model_file, source, target = sys.argv[1:]
model = CatBoostClassifier().load_model(model_file)
probabilities = model.predict_proba(pd.read_csv(source))
answers = pd.DataFrame(probabilities.astype("float32"), columns=[f"probability_{label}" for label in model.classes_])
answers.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
answers.to_csv(target, index=False)
