uses = ['link']
sources = files('sim_link.cpp')
