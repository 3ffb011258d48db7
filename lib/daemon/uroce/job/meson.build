uses = ['broker', 'pcap', 'process']
public = [dependency('nlohmann_json')]
sources = files('foreground_program.cpp', 'job.cpp', 'job_folder.cpp')
