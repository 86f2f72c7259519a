"""The example suite, installed as anyone's would be."""
