"""The English that the caption rules know, chosen from the captions' most frequent words."""


def _words(text: str) -> frozenset[str]:
    """Entries are separated by spaces, and an underscore stands for a space within one."""
    return frozenset(word.replace("_", " ") for word in text.split())


def _table(text: str) -> dict[str, str]:
    return dict(entry.split(">") for entry in _words(text))


# Nouns

COMPOUNDS = _words("""
    air_balloon american_flag balance_beam baseball_bat baseball_cap baseball_field baseball_glove
    baseball_hat baseball_player ball_cap basketball_court basketball_hoop basketball_player
    bathing_suit beach_ball beer_bottle birthday_cake boogie_board bowling_alley bowling_ball
    bowling_pin boxing_glove boxing_ring bus_stop cell_phone cherry_picker christmas_tree
    coffee_cup coffee_table computer_screen construction_site construction_worker cotton_candy
    cowboy_hat cream_cone cutting_board dirt_bike diving_board drum_set drum_kit face_paint
    ferris_wheel finish_line fire_engine fire_hydrant fire_truck fishing_net fishing_pole
    fishing_rod flip_flop football_field football_player frying_pan garbage_can german_shepherd
    golf_ball golf_club hard_hat high_chair high_heel hockey_player hockey_stick home_plate
    hot_dog hot_tub hula_hoop ice_cream ice_rink ice_skate jet_ski jump_rope jungle_gym knee_pad
    lab_coat lamp_post lawn_chair lawn_mower life_jacket life_vest light_pole living_room
    martial_artist mobile_phone monkey_bar mountain_bike music_stand name_tag palm_tree
    parking_lot parking_meter pay_phone phone_booth picnic_table police_car police_officer
    pool_table punching_bag race_car railroad_track roller_coaster roller_skate safety_vest
    sand_castle sand_dune school_bus security_guard sewing_machine sheet_music shopping_bag
    shopping_cart skate_park ski_lift ski_pole slot_machine soccer_ball soccer_field soccer_player
    steering_wheel stop_sign street_light street_sign stuffed_animal swim_cap swim_trunks
    swimming_pool swimming_trunks tank_top teddy_bear tennis_ball tennis_court tennis_player
    tennis_racket tennis_racquet tire_swing top_hat traffic_cone traffic_light train_station
    train_track trash_bag trash_can tree_stump tree_trunk vending_machine video_camera video_game
    volleyball_player walking_stick washing_machine water_bottle water_gun water_slide
    wedding_cake wedding_dress wet_suit wine_glass
""")
SPELLINGS = _table("""
    air_balloon>hot-air_balloon ball_cap>baseball_cap baseball_hat>baseball_cap bandanna>bandana
    blond-hair>hair red-hair>hair cellphone>cell_phone mobile_phone>cell_phone clothes>clothing
    cream_cone>ice_cream_cone firetruck>fire_truck flip_flop>flip-flop hardhat>hard_hat
    hotdog>hot_dog monkey_bar>monkey_bars moustache>mustache racquet>racket tshirt>t-shirt
    sandcastle>sand_castle swimming_trunks>swim_trunks tennis_racquet>tennis_racket tee>t-shirt
    wet_suit>wetsuit someone>person somebody>person individual>person lab>labrador
""")
IRREGULAR_PLURALS = _table("""
    people>person peoples>person children>child feet>foot teeth>tooth geese>goose oxen>ox
    leaves>leaf knives>knife shelves>shelf scarves>scarf calves>calf loaves>loaf wolves>wolf
    buses>bus tomatoes>tomato potatoes>potato skis>ski taxis>taxi bikinis>bikini saris>sari
    cookies>cookie hoodies>hoodie beanies>beanie goalies>goalie collies>collie movies>movie
    neckties>necktie mustaches>mustache tutus>tutu menus>menu
""")
UNCHANGED = _words("""
    bagpipes binoculars bleachers canvas christmas clothes gas glasses eyeglasses goggles
    headphones earphones jeans khakis leggings lens overalls pajamas pants scissors scrubs shorts
    slacks stairs sunglasses suspenders sweatpants tights tongs trousers trunks woods dreadlocks
""")
PARTITIVES = _words("""
    all array assortment back base body both bottom bunch center class closeup close-up cluster
    collection corner couple crew crowd dozen each edge end family field five flight flock four
    front gathering group handful herd hundred inside kind line lot many member middle most number
    one outside pack pair part patch piece pile rest row section series set several sheet shot
    side slice some sort stack stretch team three top trio two type variety view
""")
GROUPS = _words("""
    audience band choir class couple crew crowd family gathering group orchestra pair parade team
""")
NOT_NOUNS = _words("""
    a an the all another both each few he her him his it its many one ones other others she some
    several something that their them these they this those what which who two three four five six
    seven eight nine ten first second third beige black blue brown colorful dark gold gray green
    grey khaki maroon navy pink plaid purple red silver tan teal white yellow young old older
    little small large big
""")
# Captions tie these to the box of whoever takes part, so a relation to one says nothing.
EVENTS = _words("""
    action activity air area background break camera_phone competition concert conversation dance
    day distance event flip foreground fun game handstand job jump kick left look match midair
    move music nap night party performance photo photograph picture play pose presentation race
    ride right routine scene shot show song speech sport stunt time trick turn view walk way work
    soccer hockey tennis rugby art
""")
# The data set files the first of these under clothing, and the second under "other".
CARRIED = _words("bag handbag leash luggage purse shopping_bag suitcase trash_bag umbrella towel")
WORN = _words("gear headset watch makeup face_paint earring bracelet skate ice_skate roller_skate")
SEATS = _words("bed bench chair couch ladder motorcycle sand sofa stairs step stool swing")

# The words between phrases

VERBS = _words("""
    address adjust admire aim apply approach arrange ascend assemble assist attack balance bathe
    bend bike bite block blow board bounce brush buck build buy carry carve catch chase chat check
    cheer chew chop clean clear climb clutch comb come conduct converse cook cover crash crawl
    cross crouch cry cuddle cut dance decorate descend dig direct display dive drag draw dribble
    drill drink drive drop dunk eat embrace enjoy enter entertain examine exit face fall feed
    fetch fight fill film fish fix flip float fly fold follow gather gaze gesture give glide go
    grab graze greet grill grind grip guard guide hammer hand hang haul have head help hide hike
    hit hold hop hug inspect install instruct interview jog juggle jump kayak kick kiss kneel knit
    land laugh lay lead lean leap leave lick lie lift light line listen load look lounge make march
    mix mop move mow observe open operate overlook paddle paint pass pedal peek peel peer perch
    perform pet photograph pick place play point pose pour practice prepare pull punch push put
    race raise rake reach read relax repair rest retrieve ride rock roll rollerblade row run sail
    scale sculpt sell serve set sew shake share shave shine shoot shop shovel show sing sip sit
    skate skateboard ski sled sleep slice slide smell smile smoke sniff snowboard sort speak speed
    spin splash spray squat stand stare steer step stick stir stop stretch stroll strum surf
    surround sweep swim swing tackle take talk teach tend throw tie toss touch tow travel trim tug
    turn twirl type unload use vacuum view wade wait walk wash watch water wave wear weave weld
    wipe work wrestle write
""")
# Verbs that go on to say where: "rides a bike down the street".
MOTIONS = _words("driving hiking jumping riding running skating skiing sliding swimming walking")
# Participles, with the prepositions that each takes.
PASSIVES = _words("""
    accompanied_by attached_to buried_in carried_by chased_by covered_by covered_in covered_with
    decorated_with drawn_by filled_with followed_by held_by hugged_by kissed_by led_by lined_with
    loaded_with painted_on parked_by parked_in parked_in_front_of parked_near parked_next_to
    parked_on pulled_by pushed_by ridden_by splashed_by sprayed_by sprayed_with strapped_to
    surrounded_by suspended_from tackled_by tied_to watched_by wrapped_in
""")
VERB_SPELLINGS = _table("""
    seated>sitting sat>sitting siting>sitting stood>standing gathered>gathering perched>perching
    crouched>crouching asleep>sleeping has>having does>doing goes>going dressed>wearing
    clad>wearing sporting>wearing lay>lying lays>lying laying>lying skis>skiing
""")
PLACES = _words("""
    above against among at atop behind below beneath beside between by in in_front_of inside near
    next_to on on_top_of outside under underneath
""")
PATHS = _words("""
    across along alongside around away_from down from into off onto out_of over past through
    toward up
""")
PREPOSITIONS = PLACES | PATHS | _words("after for out to with")
PREPOSITION_SPELLINGS = _table("""
    towards>toward inside_of>inside outside_of>outside off_of>off on_to>onto in_to>into
    amongst>among upon>on in_between>between close_to>near near_to>near along_side>alongside
    infront_of>in_front_of besides>beside nearby>near down_on>on up_on>on
""")
AUXILIARIES = _words("is are was were be being been can seen shown appears appear seems seem")
ADVERBS = _words("""
    all alone also around away back backwards barefoot close downhill fast forward hard here high
    indoors just nearby outdoors outside inside right still there together upside very
""")
NEGATIONS = _words("not n't no without never")
CLAUSE_STARTS = _words("while whilst as when where but ; . before")

# Predicates whose two boxes must meet, by their first and by their last word.
CONTACT_VERBS = _words("""
    biting carrying chewing climbing clutching cutting drinking driving eating grabbing has
    holding hugging kissing licking petting playing reading riding smoking touching using wearing
""")
CONTACT_PREPOSITIONS = _words("against atop in inside on")
