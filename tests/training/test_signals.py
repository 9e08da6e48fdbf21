from types import SimpleNamespace

import numpy as np
from scipy.stats import binomtest

from hybridsearch.bank.settings import BankSettings
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import binary_class
from hybridsearch.training.signals import draw_signals

TEMPLATES = {
    "bns": (2.97, 1.01, 0.3, -0.05),
    "nsbh": (3.02, 1.4, 0.9, 0.01),
    "light-bbh": (12, 5, 0.5, 0.5),
    "bbh": (40, 30, 0, 0),
}


def test_light_binaries_are_oversampled_and_neutron_stars_are_physical():
    prior = np.array([0.01, 0.02, 0.05, 0.92])
    binaries = np.array(list(TEMPLATES.values()))
    bank = SimpleNamespace(binaries=binaries, prior=prior, settings=BankSettings())
    tc, curves = 1.24e9 + np.arange(400), {"H1": noise_curve("O3")}
    signals = draw_signals(bank, curves, tc, np.random.default_rng(0))
    classes = binary_class(signals["mass1"], signals["mass2"])
    for name, expected in zip(TEMPLATES, prior, strict=True):
        (share,) = np.unique(signals["share"][classes == name])
        assert expected / share >= 0.1
        assert binomtest(np.sum(classes == name), 400, expected / share).pvalue > 1e-3
    spin1, spin2 = (np.linalg.norm([signals[f"spin{n}{x}"] for x in "xyz"], axis=0) for n in "12")
    is_bns = classes == "bns"
    assert max(spin1[is_bns].max(), spin2[signals["mass2"] < 3].max()) <= 0.05 + 1e-9
    assert signals["mass2"].min() >= 1
    assert np.array_equal(signals["lambda2"] > 0, is_bns)
    assert np.array_equal(np.char.find(signals["approximant"], "NRTidal") > 0, is_bns)
