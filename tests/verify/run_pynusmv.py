"""`NuSMV [-i ORDER] [-source COMMANDS] MODEL`, on pynusmv's NuSMV 2.5.4, under Python 3.6."""

import argparse
import ctypes
import os

if __name__ == "__main__":
    from pynusmv.init import init_nusmv
    from pynusmv_lower_interface.nusmv.cmd.cmd import Cmd_CommandExecute

    parser = argparse.ArgumentParser()
    parser.add_argument("-i")
    parser.add_argument("-source", type=argparse.FileType())
    parser.add_argument("model")
    arguments = parser.parse_args()
    commands = ["set input_order_file " + arguments.i] if arguments.i else []
    commands.append("set input_file " + arguments.model)
    lines = arguments.source.read().splitlines() if arguments.source else ["go", "check_ctlspec"]
    commands += [each for each in lines if each != "quit"]
    init_nusmv()
    failed = any(Cmd_CommandExecute(each) for each in commands)
    ctypes.CDLL(None).fflush(None)
    os._exit(int(failed))
