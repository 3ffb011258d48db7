uses = ['memory']
sources = files('dma_buf.cpp')
