from lss_uav_perception.cli.main import main

if __name__ == "__main__":
    main()
