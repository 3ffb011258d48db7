# What `meson install` adds to the programs and their modules. No file names the prefix, so the tree can be moved.
root = meson.project_source_root()
data = get_option('datadir')

# The headers are much of the implementation, and so have no stable binary interface: the library is a static one.
public_modules = modules_within_reach['host'] + modules_within_reach['attach'] + modules_within_reach['fabric']
public_archives = []
foreach module : public_modules.keys()
  public_archives += archives[module]
  others = run_command('find', folder_of[module], '-type', 'f', '!', '-name', '*.hpp', '-printf', '%P ', check: true)
  install_subdir(
    folder_of[module],
    install_dir: get_option('includedir') / 'uroce',
    exclude_files: others.stdout().split(),
  )
endforeach
installed = [static_library('uroce', link_whole: public_archives, install: true)]
import('pkgconfig').generate(
  name: 'uroce',
  description: 'A RoCEv2 RDMA stack in user space, on DPDK',
  version: meson.project_version(),
  libraries: ['-L${libdir}', '-luroce', '-pthread'],
  requires: ['libdpdk', 'libisal', 'fmt', 'libpcap', 'libarchive', 'libnl-route-3.0', 'tomlplusplus'],
  extra_cflags: '-std=c++20',
)

foreach name, program : programs
  installed += custom_target(
    output: name + '.1',
    command: [program, '--manual'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
  install_data('completion.bash', rename: name, install_dir: data / 'bash-completion/completions')
endforeach

alias_target('installed', installed, own_ibverbs, verbs_redirect, mpi_module)

install_data(root / 'config/uroced.service', install_dir: 'lib/systemd/system')
install_subdir(root / 'config', install_dir: data / 'uroce', exclude_files: 'uroced.service')
install_subdir(root / 'app/examples', install_dir: data / 'uroce')
install_subdir(root / 'python', install_dir: data / 'uroce')
install_subdir(root / 'tests/fixtures/softroce', install_dir: data / 'uroce/captures', strip_directory: true)
install_subdir(root / 'docs', install_dir: data / 'doc/uroce')
install_data(root / 'README.md', root / 'CHANGELOG.md', root / 'CONTRIBUTING.md', install_dir: data / 'doc/uroce')
