"""myCBR projects: a zip of a model (`NAME.myCBR`) and its cases (`NAME.myCB`), both XML."""
