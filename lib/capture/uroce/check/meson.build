uses = ['analysis', 'json']
sources = files('report_writer.cpp')
