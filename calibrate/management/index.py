"""What `calibrate --help` prints. It loads no command, so it is quick and needs no data folder."""

HELP = """\
Usage: calibrate COMMAND [--help]

Start
  serve      Run the web app; --demo adds a simulated project
  import     Load items, verdicts and labels from files
  judge      Run a judge on the items
  configure  Show or change a project's settings

Decide
  report     How well each judge agrees with people
  audit      A judge's biases, with remedies
  compare    Which of two judges is better
  drift      Whether a judge has changed from batch to batch
  gate       Fail a CI job unless the judge is good enough
  plan       The cheapest way to a target accuracy
  team       Each annotator's pace and quality

Experiment
  improve    List a judge's mistakes, and try a revision
  promote    Make a revision the active judge
  probe      Test a judge on doctored items
  study      Have models judge one another
  simulate   Replay the queue under another strategy

Hand over
  export     Write the gold labels or final verdicts
  gold       Freeze and compare gold sets

Administer
  token      Make an API token
  password   Make a link for a new password
  endpoint   List or define the model servers that judges use
  imports    List imports, or undo one
  purge      Erase items' texts for good
  backup     Save everything to one file
  restore    Load a backup
  worker     Run one more background worker
  demo       Add the simulated project"""
