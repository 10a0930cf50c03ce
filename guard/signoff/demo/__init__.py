"""Made-up systems and scripted agents for `signoff demo`. No model or network is involved."""
