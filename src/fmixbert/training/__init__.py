"""The methods, and the one loop that trains them. Equation numbers are the F_MixBERT paper's,
except where MixMatchNL is named.
"""
