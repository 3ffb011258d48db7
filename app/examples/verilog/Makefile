# `make` runs testbench.py under Icarus Verilog. It needs cocotb 2, the uroce Python package, and uroce on the PATH.
SIM ?= icarus
VERILOG_SOURCES = $(CURDIR)/responder.v $(CURDIR)/top.v
COCOTB_TOPLEVEL = top
COCOTB_TEST_MODULES = testbench
include $(shell cocotb-config --makefiles)/Makefile.sim
