"""The shipped configs, installed as `hier_sgg.configs`."""
