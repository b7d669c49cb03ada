version: v2
lint:
  use:
    - STANDARD
  except:
    # The path under proto/ is the Python package, so that the stubs need no patching.
    - PACKAGE_DIRECTORY_MATCH
