name: wireproof
description: Check a server's conformance with wireproof, and fail the job if the gate fails.
branding:
  icon: check-circle
  color: green

inputs:
  arguments:
    description: What follows `wireproof check`, quoted as for a shell but never run by one. Empty for wireproof.yaml.
    default: ""
  working-directory:
    description: Where to run it.
    default: "."
  artifact:
    description: The name under which the reports are uploaded. Empty to upload nothing.
    default: wireproof-report
  python-version:
    description: The Python for wireproof itself. The job's own is left as it is.
    default: "3.12"

outputs:
  gate:
    description: passed, failed or could-not-run.
    value: ${{ steps.check.outputs.gate }}
  verdict:
    description: conformant, partial or nonconformant. Empty if there is no report.
    value: ${{ steps.check.outputs.verdict }}
  report:
    description: The folder with the reports. Empty if there are none.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Values reach the scripts only through the environment, where no shell reads them as code.
    - id: install
      name: Install wireproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/wireproof"
        "$PYTHON" -I -m venv "$home/env"
        "$home/env/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        mkdir -p "$home/bin"
        ln -sf "$home/env/bin/wireproof" "$home/bin/"
        echo "$home/bin" >> "$GITHUB_PATH"

    - id: check
      name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        WIREPROOF_ARGUMENTS: ${{ inputs.arguments }}
      run: exec "$RUNNER_TEMP/wireproof/env/bin/python" -I -m wireproof.github_action

    - name: Upload the reports
      if: always() && inputs.artifact != '' && steps.check.outputs.report != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.check.outputs.report }}
