"""One detector at a time: the matched filter, triggers, signal-consistency tests and vetoes.

`stream.py` has the steps in order. These words are used throughout:

sample
    A time, as an index into the conditioned strain.
sub-bank
    The templates that are tried around a peak of one coarse template. They are its members, and the
    bank lists them in `coarse.neighbours`.
group
    The sub-banks that share a common chirp (`filters.py`). Among long templates each is alone.
family
    The sub-banks whose coarse templates are alike. All those of short templates make one family.
node
    One of the frequencies at which the bank stores its templates' amplitude and phase.
hole
    The samples that were inpainted to remove a loud glitch.
track
    The time that a template's inspiral takes before a trigger.
shape
    One of the glitch templates in `shapes.py`.
filter index
    The number of a filter, which is a template divided by the common chirp of a group. A template
    whose sub-banks lie in several groups has a filter in each.
z
    The complex SNR, normalised so that E|z|² = 2 in noise. The names `power` and SNR² mean |z|².
"""
