uses = [uroce['base']]
private = []
sources = []
