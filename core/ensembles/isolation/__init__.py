"""The isolation forest (Liu, Ting and Zhou, 2008): few random cuts set an unusual row apart."""
