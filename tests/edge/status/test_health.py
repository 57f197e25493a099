from edge.status.health import temperature_c, throttling


def board(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_a_computer_with_no_sensors_claims_nothing(tmp_path):
    assert (temperature_c(tmp_path), throttling(tmp_path)) == (None, None)


def test_a_pi_tells_what_slows_it_now_and_not_what_once_did(tmp_path):
    flags = "devices/platform/soc/soc:firmware/get_throttled"
    assert throttling(board(tmp_path, {flags: "50005"})) == ["low voltage", "throttled"]
    assert throttling(board(tmp_path, {flags: "50000"})) == []


def test_the_hottest_zone_counts_and_a_fan_is_not_throttling(tmp_path):
    files = {"thermal_zone0/temp": 48500, "thermal_zone1/temp": 71250, "thermal_zone2/temp": -256000}
    files |= {"cooling_device0/type": "pwm-fan", "cooling_device0/cur_state": 3}
    files |= {"cooling_device1/type": "cpufreq-cpu0", "cooling_device1/cur_state": 0}
    board(tmp_path / "class/thermal", files)
    assert (temperature_c(tmp_path), throttling(tmp_path)) == (71.25, [])
    assert throttling(board(tmp_path, {"class/thermal/cooling_device1/cur_state": 2})) == ["too hot"]
