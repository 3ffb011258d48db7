uses = ['broker', 'host', 'json', 'pcap', 'process']
sources = files('foreground_program.cpp', 'job.cpp', 'job_environment.cpp', 'job_folder.cpp', 'private_daemon.cpp')
