from aratlive.models.steps import Instalments, run_steps


def doubled_thrice(value):
    for _ in range(3):
        (value,) = yield [value]
    return value


def test_a_task_in_instalments_asks_once_a_round_and_gives_what_it_would_have():
    asked = []

    def answer(jobs):
        asked.extend(jobs)
        return [2 * job for job in jobs]

    task = Instalments(doubled_thrice(1))
    assert (run_steps(task.next_round(), answer), asked) == (None, [1])
    assert (run_steps(task.rest(), answer), asked) == (8, [1, 2, 4])
