"""A formula, a statsmodels probit and a scikit-learn forest, scored on one test set."""

import statsmodels.formula.api as smf
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import fitindex as fi

data = fi.titanic().dropna().eval("male = sex == 'male'")
train, test = train_test_split(data, test_size=0.3, random_state=0)
features = ["pclass", "male", "age", "sibsp", "fare"]
formula = "survived ~ " + " + ".join(features)
forest = RandomForestClassifier(min_samples_leaf=5, random_state=0)

models = {
    "logit": formula,
    "probit": smf.probit(formula, train).fit(disp=0),
    "forest": forest.fit(train[features], train["survived"]),
}
print(fi.compare(models, train, test=test, reference="logit"))
