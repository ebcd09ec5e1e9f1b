"""Where the search for structure is long, the teacher does not wait for it."""

from simlearn import Feedback, Measure, MeasureLearner, load_domain
from simlearn.teaching.lesson import Teaching


def test_the_next_question_comes_first_and_the_saved_measure_has_every_answer(tmp_path):
    shop, out = load_domain("pc_uses"), tmp_path / "measure.json"
    earlier = Feedback.from_teacher(shop.teacher, shop.queries[:50], shop.cases, random_state=0)
    learner = MeasureLearner(random_state=0, n_jobs=1, generations=24)
    teaching = Teaching(learner, shop.cases, shop.queries, tmp_path / "a.csv", 3, earlier, out)
    teaching.relearn()
    before, first = teaching.measure, teaching.question

    teaching.answer([1, 2, 3])
    teaching.relearn()
    assert teaching.question != first
    assert teaching.measure is before

    teaching.catch_up()
    expected = learner.fit(shop.cases, teaching.feedback, shop.queries).measure_
    assert Measure.load(out).to_dict() == teaching.measure.to_dict() == expected.to_dict()
