from tests.daemon import faults


def test_no_list_or_dead_letter_is_lost_to_kills_and_broker_faults(kafka_available, tmp_path):
    report = faults.run(tmp_path, events=12_000, kills=4, broker_faults=1, seed=3)

    assert report["lists"] > 50 and report["bad_messages"] > 50
    assert (report["lists_differing"], report["dead_letters_lost"]) == (0, 0)
