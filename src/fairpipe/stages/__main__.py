from fairpipe.stages.runner import main

main()
