from fundus_viewer.cli import main

if __name__ == "__main__":
    main()
